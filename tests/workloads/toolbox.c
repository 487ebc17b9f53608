/* Jobs for the toolbox's scripts about calls, functions and waits. */
/* build: -O0 */
/* build toolbox_static: -O0 -static */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "jobs.h"

/* Makes the call itself, since the C library has no frame pointers and would hide its caller. */
static void nap(long milliseconds)
{
	struct timespec time = { milliseconds / 1000, milliseconds % 1000 * 1000000 };
#ifdef __x86_64__
	long result = SYS_nanosleep;

	asm volatile("syscall" : "+a"(result) : "D"(&time), "S"(0) : "rcx", "r11", "memory");
#else
	register long number asm("x8") = SYS_nanosleep, result asm("x0") = (long)&time, rest asm("x1") = 0;

	asm volatile("svc 0" : "+r"(result) : "r"(number), "r"(rest) : "memory");
#endif
}

static void long_wait(void)
{
	nap(300);
}

static void short_wait(void)
{
	nap(20);
}

static void quick_calls(void)
{
	for (int i = 0; i < 50; i++)
		getpgid(0);
}

static void short_waits(char **unused)
{
	for (int i = 0; i < 3; i++)
		short_wait();
}

static void waits(char **unused)
{
	short_waits(NULL);
	quick_calls();
	long_wait();
	getsid(0);
}

static void stalls(char **unused)
{
	quick_calls();
	nap(1500);
}

static void writes(char **unused)
{
	static const int sizes[] = { 100, 4096, 64, 4095, 5000, 127 };
	static char data[5000];
	int fd = open("/dev/null", O_WRONLY);

	for (int i = 0; i < 6; i++)
		if (write(fd, data, sizes[i]) != sizes[i])
			err(1, "/dev/null");
}

/* One line that is a little longer than the script keeps, and one that is a little shorter. */
static void execs(char **unused)
{
	char word[506] = "";

	execl("/usr/bin/env", "env", "true", memset(word, 'x', sizeof(word) - 1), NULL);
}

static void opens(char **unused)
{
	struct open_how how = { .flags = O_RDWR };

	close(creat("toolbox-made", 0600));
	close(open("toolbox-made", O_RDONLY | O_CLOEXEC));
	close(syscall(SYS_openat2, AT_FDCWD, "toolbox-made", &how, sizeof(how)));
	open("toolbox-absent", O_RDONLY);
}

static void touch_pages(char *memory, int pages)
{
	for (int i = 0; i < pages; i++)
		memory[i * getpagesize()] = 1;
}

static void faults(char **unused)
{
	size_t size = 100 * getpagesize();

	touch_pages(mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 100);
}

static void *volatile kept;

static void leak_malloc(void)
{
	for (int i = 0; i < 5; i++)
		kept = malloc(1000);
}

static void leak_others(void)
{
	void *aligned;

	kept = calloc(3, 100);
	kept = realloc(malloc(7), 20000);
	kept = realloc(kept = NULL, 40);
	kept = aligned_alloc(64, 640);
	if (posix_memalign(&aligned, 64, 5))
		abort();
}

static void leak_nothing(void)
{
	for (int i = 0; i < 20; i++)
		free(kept = malloc(777));
}

static void leaks(char **unused)
{
	leak_malloc();
	leak_others();
	leak_nothing();
}

/* Ten reads and four writes that bypass the cache. */
static void disk(char **device)
{
	int fd = open(*device, O_RDWR | O_DIRECT);
	static char block[4096] __attribute__((aligned(4096)));

	for (int i = 0; i < 14; i++)
		if ((i < 10 ? pread(fd, block, 4096, i << 20) : pwrite(fd, block, 4096, i << 20)) != 4096)
			err(1, "%s", *device);
}

/* Binds to a free port, and writes it into @address. */
static int bound(void *address, socklen_t size)
{
	int fd = socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);

	if (bind(fd, address, size) || getsockname(fd, address, &size))
		err(1, "cannot bind");
	return fd;
}

static int connect_to(void *address, socklen_t size)
{
	return connect(socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM, 0), address, size);
}

/* To its own two sockets on loopback: one that listens, by both protocols, and one that does not. */
static void connects(char **unused)
{
	struct sockaddr_in6 six = { AF_INET6 };
	struct sockaddr_in four = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } }, deaf = four;

	listen(bound(&six, sizeof(six)), 5);
	bound(&deaf, sizeof(deaf));
	four.sin_port = six.sin6_port;
	six.sin6_addr = in6addr_loopback;
	fprintf(stderr, "ports %d %d\n", ntohs(four.sin_port), ntohs(deaf.sin_port));
	if (connect_to(&four, sizeof(four)) || connect_to(&six, sizeof(six)) || !connect_to(&deaf, sizeof(deaf)))
		err(1, "a connection did not go as planned");
}

static void print_schedstat(void)
{
	char line[100];

	if (fgets(line, sizeof(line), fopen("/proc/self/schedstat", "r")))
		fputs(line, stderr);
}

/* Sleeps 500 times, so that it is woken while another task is current, between two of the kernel's own accounts. */
static void wakes(char **unused)
{
	print_schedstat();
	for (int i = 0; i < 500; i++)
		nap(1);
	print_schedstat();
}

int main(int argc, char **argv)
{
	static const struct job jobs[] = { JOB(short_waits), JOB(waits),    JOB(stalls), JOB(writes),
					   JOB(execs),	     JOB(opens),    JOB(faults), JOB(leaks),
					   JOB(disk),	     JOB(connects), JOB(wakes),	 {} };

	return run_job(jobs, argv);
}
