/* toolbox WHAT [ARGUMENT...]: does one known thing for a script of examples/ to find. */
/* build: -O0 */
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

/* Makes the call itself, since the C library has no frame pointers and would hide its caller. */
static void nap(long milliseconds)
{
	struct timespec time = { 0, milliseconds * 1000000 };
#ifdef __x86_64__
	long result = SYS_nanosleep;

	asm volatile("syscall" : "+a"(result) : "D"(&time), "S"(0) : "rcx", "r11", "memory");
#else
	syscall(SYS_nanosleep, &time, NULL);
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

static void waits(char **unused)
{
	for (int i = 0; i < 3; i++)
		short_wait();
	for (int i = 0; i < 50; i++)
		getpgid(0);
	long_wait();
	getsid(0);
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

static int connect_to(int family, void *address, socklen_t size)
{
	return connect(socket(family, SOCK_STREAM, 0), address, size);
}

/* To its own two sockets on loopback: one that listens, by both protocols, and one that does not. */
static void connects(char **ports)
{
	struct sockaddr_in6 six = { AF_INET6, htons(atoi(ports[0])) };
	struct sockaddr_in four = { AF_INET, six.sin6_port, { htonl(INADDR_LOOPBACK) } }, deaf = four;
	int listener = socket(AF_INET6, SOCK_STREAM, 0);

	deaf.sin_port = htons(atoi(ports[1]));
	if (bind(listener, (void *)&six, sizeof(six)) || listen(listener, 5) ||
	    bind(socket(AF_INET, SOCK_STREAM, 0), (void *)&deaf, sizeof(deaf)))
		err(1, "cannot listen");
	six.sin6_addr = in6addr_loopback;
	if (connect_to(AF_INET, &four, sizeof(four)) || connect_to(AF_INET6, &six, sizeof(six)) ||
	    !connect_to(AF_INET, &deaf, sizeof(deaf)))
		err(1, "a connection did not go as planned");
}

/* Sleeps 50 times, so that it is always woken while another task is current. Prints the kernel's own account. */
static void wakes(char **unused)
{
	char line[100];

	for (int i = 0; i < 50; i++)
		nap(2);
	if (fgets(line, sizeof(line), fopen("/proc/self/schedstat", "r")))
		fputs(line, stderr);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(char **arguments);
	} jobs[] = { { "waits", waits }, { "opens", opens },	   { "faults", faults }, { "leaks", leaks },
		     { "disk", disk },	 { "connects", connects }, { "wakes", wakes } };

	for (size_t i = 0; i < sizeof(jobs) / sizeof(jobs[0]); i++) {
		if (!strcmp(jobs[i].name, argv[1])) {
			jobs[i].run(argv + 2);
			return 0;
		}
	}
	errx(2, "unknown job %s", argv[1]);
}
