/*
 * system_calls SCENE: makes known system calls for the tests of trace. A scene begins after getpgid(MARK), and writes
 * only in the current directory.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/openat2.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define MARK 4194305
#define PAGE 65536
#define BAD_POINTER ((void *)8)

static void mark(void)
{
	syscall(SYS_getpgid, MARK);
}

static void sleep_for(long milliseconds)
{
	syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = milliseconds * 1000000 }, NULL);
}

static void on_signal(int signal)
{
}

static void use_files(void)
{
	char text[64], long_text[] = "0123456789012345678901234567890123456789";
	struct iovec out[] = { { "ab", 2 }, { "cde", 3 } }, in[] = { { text, 4 }, { text + 4, 60 } };
	int fd = syscall(SYS_openat, AT_FDCWD, "a \033[31m\"\n\xff", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0640);

	syscall(SYS_write, fd, long_text, strlen(long_text));
	syscall(SYS_pread64, fd, text, 5, 3L);
	syscall(SYS_lseek, fd, -6L, SEEK_END);
	syscall(SYS_readv, fd, in, 2);
	syscall(SYS_writev, fd, out, 2);
	syscall(SYS_fcntl, fd, F_SETFL, O_NONBLOCK);
	syscall(SYS_fcntl, fd, F_GETFD, 77);
	syscall(SYS_close, fd);
	syscall(SYS_read, fd, text, 1);
	syscall(SYS_openat, AT_FDCWD, "", O_RDONLY | O_DIRECTORY);
	syscall(SYS_openat, AT_FDCWD, BAD_POINTER, O_WRONLY);
	syscall(SYS_openat2, AT_FDCWD, "/none", &(struct open_how){ .flags = O_PATH, .resolve = RESOLVE_NO_XDEV }, 24);
	syscall(SYS_mmap, 0x7000000000, 4096L, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0L);
	syscall(999, 1L, 2L, 3L, 4L, 5L, 6L);
}

static void use_sockets(int pid)
{
	struct sockaddr_in four = { AF_INET, htons(80), { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in6 six = { .sin6_family = AF_INET6, .sin6_port = htons(443), .sin6_addr = in6addr_loopback };
	struct sockaddr_un named = { AF_UNIX, "socket" }, local = { AF_UNIX }, own;
	char text[16];
	int size = 3 + sprintf(local.sun_path + 1, "probelet-test-%07d", pid);
	struct msghdr message = { &local, size, &(struct iovec){ "ping", 4 }, 1 };
	int fd = syscall(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	syscall(SYS_connect, -1, &four, sizeof(four));
	syscall(SYS_connect, -1, &six, sizeof(six));
	syscall(SYS_connect, -1, &named, sizeof(named));
	if (syscall(SYS_bind, fd, &local, size))
		abort();
	syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, 4);
	syscall(SYS_sendmsg, fd, &message, MSG_NOSIGNAL);
	syscall(SYS_ppoll, &(struct pollfd){ fd, POLLIN | POLLPRI }, 1, NULL, NULL, 8);
	syscall(SYS_recvfrom, fd, text, sizeof(text), 0, &own, &(int){ sizeof(own) });
	syscall(SYS_ppoll, &(struct pollfd){ fd, POLLIN }, 1, &(struct timespec){ 0, 1000 }, NULL, 8);
	syscall(SYS_epoll_ctl, -1, EPOLL_CTL_ADD, fd,
		&(struct epoll_event){ EPOLLIN | EPOLLET, { .u64 = 0x1122334455 } });
}

static void use_signals(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	unsigned long set = 1 << (SIGINT - 1) | 1UL << 33, old;
	int word = 0, status;

	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, &(struct timespec){ 2, 5 }, NULL, 0);
	syscall(SYS_prlimit64, 0, RLIMIT_CORE, &(struct rlimit){ 0, 0 }, NULL);
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &set, NULL, 8);
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &old, 8);
	sigaction(SIGUSR1, &action, NULL);
	kill(getpid(), SIGUSR1);
	if (!syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L))
		*(volatile int *)BAD_POINTER = 1;
	syscall(SYS_wait4, -1, &status, 0, NULL);
}

static void decode(void)
{
	int pid = getpid();

	mark();
	use_files();
	use_sockets(pid);
	use_signals();
	exit(3);
}

/* @text, in a page of a file that this process has mapped and never touched. */
static char *untouched(const char *text)
{
	int fd = memfd_create("text", 0);

	if (write(fd, text, strlen(text) + 1) < 0)
		abort();
	return mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
}

static void page_in(void)
{
	char *path = untouched("/none/mapped"), *never_read = untouched("unseen");
	char *argv[] = { "first", untouched("second"), "third", NULL }, *program = untouched("./interpreted");
	FILE *script = fopen("interpreted", "w");

	fputs("#!/bin/true\n", script);
	fclose(script);
	syscall(SYS_fchmodat, AT_FDCWD, "interpreted", 0755);
	mark();
	syscall(SYS_openat, AT_FDCWD, path, O_RDONLY);
	syscall(SYS_write, -1, never_read, 6);
	execv(program, argv);
}

static void descriptors(void)
{
	int ends[2], gone = open("gone", O_CREAT | O_WRONLY, 0600);

	if (pipe(ends) || unlink("gone"))
		abort();

	int fds[] = { gone,
		      ends[0],
		      socket(AF_UNIX, SOCK_STREAM, 0),
		      eventfd(0, 0),
		      memfd_create("note", 0),
		      open("/", O_RDONLY),
		      open("/proc/self/stat", O_RDONLY),
		      open("/dev/null", O_RDONLY) };

	mark();
	for (size_t i = 0; i < sizeof(fds) / sizeof(*fds); i++) {
		char link[32], target[4096];

		snprintf(link, sizeof(link), "/proc/self/fd/%d", fds[i]);
		syscall(SYS_readlinkat, AT_FDCWD, link, target, sizeof(target));
		syscall(SYS_close, fds[i]);
	}
	syscall(SYS_openat, AT_FDCWD, "/dev/zero", O_RDONLY);
}

static void *run_true(void *unused)
{
	syscall(SYS_execveat, AT_FDCWD, "/bin/true", (char *[]){ "true", NULL }, NULL, 0);
	abort();
}

static void exec_in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run_true, NULL);
	pthread_join(thread, NULL);
}

/* The kernel overwrites ppoll's timeout with what is left. */
static void slow(void)
{
	mark();
	for (int i = 0; i < 7; i++)
		syscall(SYS_close, -1);
	syscall(SYS_ppoll, NULL, 0, &(struct timespec){ .tv_nsec = 300000000 }, NULL, 8);
}

static void nap(void)
{
	sleep_for(100);
}

/* Each lseek returns its own offset. The tracer, our parent, is stopped during every other batch. */
static void flood(void)
{
	int fd = memfd_create("flood", 0);

	for (long batch = 0, offset = 0; batch < 6; batch++) {
		kill(getppid(), batch % 2 ? SIGCONT : SIGSTOP);
		sleep_for(50);
		for (int i = 0; i < 2000; i++)
			syscall(SYS_lseek, fd, offset++, SEEK_SET);
	}
}

static void *call_unknown_numbers(void *unused)
{
	for (int number = 1000; number < 1200; number++)
		syscall(number);
	return NULL;
}

static void crowd(void)
{
	pthread_t thread;

	for (int i = 0; i < 260; i++)
		if (pthread_create(&thread, NULL, call_unknown_numbers, NULL) || pthread_join(thread, NULL))
			abort();
}

#ifdef __x86_64__
/* Number 5 is open in the 32-bit table, and fstat in the 64-bit one. */
static void int80(void)
{
	char *low = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	long result, path = (long)strcpy(low, "/none/int80") | 0xabcdL << 32;

	mark();
	__asm__ volatile("int $0x80"
			 : "=a"(result)
			 : "a"(5), "b"(path), "c"(O_WRONLY)
			 : "r8", "r9", "r10", "r11", "memory");
	syscall(5, -1, NULL);
}
#endif

#ifdef __aarch64__
static void *with_tag(void *pointer)
{
	return (void *)((unsigned long)pointer | 0x5aUL << 56);
}

/* Every pointer has a tag in its top byte, as from an allocator that uses memory tagging. */
static void tagged(void)
{
	char path[] = "/none/tagged", text[] = "ab";
	struct iovec vector = { with_tag(text), 2 };
	struct timespec time = { 0, 7 };

	if (prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0))
		abort();
	mark();
	syscall(SYS_openat, AT_FDCWD, with_tag(path), O_RDONLY);
	syscall(SYS_write, 2, with_tag(text), 2);
	syscall(SYS_writev, 2, with_tag(&vector), 1);
	syscall(SYS_nanosleep, with_tag(&time), NULL);
}
#endif

static const struct {
	const char *name;
	void (*play)(void);
} scenes[] = {
	{ "decode", decode },
	{ "page_in", page_in },
	{ "descriptors", descriptors },
	{ "exec_in_thread", exec_in_thread },
	{ "slow", slow },
	{ "nap", nap },
	{ "flood", flood },
	{ "crowd", crowd },
#ifdef __x86_64__
	{ "int80", int80 },
#else
	{ "tagged", tagged },
#endif
};

int main(int argc, char **argv)
{
	syscall(SYS_close_range, 3, ~0U, 0);
	for (size_t i = 0; argc == 2 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(scenes[i].name, argv[1])) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
