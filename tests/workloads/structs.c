/*
 * structs SCENE...: makes the system calls whose arguments are structs, lists and operations, for the tests of trace. A
 * scene begins after getpgid(MARK), and writes only in the current directory. Calls go through syscall(), so that the C
 * library neither changes them nor, on i386, wraps them in socketcall(). "connections" has a socket in /tmp for a
 * moment.
 */
/* build structs_32: -m32 */
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/rtnetlink.h>

#define MARK 4194305
#define JUNK 0x5858

#ifdef SYS_fcntl64
#define SYS_wide_fcntl SYS_fcntl64
#else
#define SYS_wide_fcntl SYS_fcntl
#endif

/* Room for whatever a call fills in. What the call leaves alone reads as XXXX. */
static void *room(void)
{
	static long long bytes[512];

	return memset(bytes, 'X', sizeof(bytes));
}

static void mark(void)
{
	syscall(SYS_getpgid, MARK);
}

static void describe_files(int fd)
{
	syscall(SYS_fstat, fd, room());
	syscall(SYS_statx, AT_FDCWD, "folder/file", 0, STATX_BASIC_STATS | STATX_BTIME, room());
	syscall(SYS_statx, AT_FDCWD, "none", 0, STATX_SIZE, room());
	syscall(SYS_statfs, "/proc", room());
#ifdef SYS_fstat64
	syscall(SYS_fstat64, fd, room());
	syscall(SYS_fstatat64, AT_FDCWD, "/dev/null", room(), 0);
	syscall(SYS_statfs64, "/proc", 84, room());
#else
	syscall(SYS_newfstatat, AT_FDCWD, "/dev/null", room(), 0);
#endif
}

static void files(void)
{
	struct timespec times[] = { { 1000000000, 5 }, { 0, UTIME_OMIT } };

	mkdir("folder", 0755);

	int fd = open("folder/file", O_RDWR | O_CREAT | O_TRUNC, 0600), other = open("folder/file", O_RDWR);
	int folder = open("folder", O_RDONLY);

	if (ftruncate(fd, 12345) || fchmod(fd, 0640))
		exit(1);
	mark();
	syscall(SYS_utimensat, fd, NULL, times, 0);
	syscall(SYS_wide_fcntl, fd, F_OFD_SETLK, &(struct flock64){ F_WRLCK, SEEK_SET, 5000000000, 7 });
	syscall(SYS_wide_fcntl, other, F_OFD_GETLK, &(struct flock64){ F_RDLCK, SEEK_SET, 0, 0 });
	syscall(SYS_fcntl, fd, F_SETLK, &(struct flock){ F_RDLCK, SEEK_END, -3, 2, JUNK });
	syscall(SYS_fcntl, fd, F_GETFD, JUNK);
	syscall(SYS_fcntl, fd, F_SETFD, FD_CLOEXEC);
	syscall(SYS_fcntl, fd, F_GETFD, JUNK);
	syscall(SYS_ioctl, fd, FIONREAD, room());
	syscall(SYS_ioctl, fd, FIOCLEX, JUNK);
	syscall(SYS_ioctl, fd, TCGETS, room());
	syscall(SYS_sendfile, other, fd, &(long){ 3 }, 4);
	describe_files(fd);
	syscall(SYS_getdents64, folder, room(), 4096);
	syscall(SYS_getdents64, folder, room(), 4096);
#ifdef SYS_getdents
	syscall(SYS_lseek, folder, 0, SEEK_SET);
	syscall(SYS_getdents, folder, room(), 4096);
#endif
}

static void terminal(void)
{
	int fd = open("/dev/ptmx", O_RDWR | O_NOCTTY);
	void *modes = room();

	mark();
	syscall(SYS_ioctl, fd, TCGETS, modes);
	syscall(SYS_ioctl, fd, TCSETSW, modes);
	syscall(SYS_ioctl, fd, TIOCSWINSZ, &(struct winsize){ 24, 80, 1, 2 });
	syscall(SYS_ioctl, fd, TIOCGWINSZ, room());
	syscall(SYS_ioctl, fd, TIOCGPTN, room());
	syscall(SYS_ioctl, fd, FIONBIO, &(int){ 1 });
}

static void on_signal(int signal)
{
}

static void waits(void)
{
	int poller = epoll_create1(0), ready = eventfd(1, 0), idle = eventfd(0, 0);
	int timer = timerfd_create(CLOCK_MONOTONIC, 0), word = 0;
	long readable = 1L << ready | 1L << idle | 1L << 30;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	mark();
	syscall(SYS_epoll_ctl, poller, EPOLL_CTL_ADD, ready, &(struct epoll_event){ EPOLLIN, { .u64 = 0x1122334455 } });
	syscall(SYS_epoll_ctl, poller, EPOLL_CTL_ADD, idle, &(struct epoll_event){ EPOLLOUT, { .u64 = 7 } });
	syscall(SYS_epoll_pwait, poller, room(), 8, 0, NULL, 8);
	syscall(SYS_epoll_ctl, poller, EPOLL_CTL_DEL, ready, room());
	syscall(SYS_pselect6, idle + 1, &readable, NULL, NULL, NULL, NULL);
	syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, JUNK, JUNK, JUNK);
	syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 1, NULL, JUNK, FUTEX_BITSET_MATCH_ANY);
	syscall(SYS_futex, &word, FUTEX_CMP_REQUEUE, 1, 2, &word, 0);
	syscall(SYS_timerfd_settime, timer, 0, &(struct itimerspec){ { 1, 2 }, { 300, 4 } }, room());
	syscall(SYS_nanosleep, &(struct timespec){ 0, 1 }, room());
	/* It repeats, in case the first signal comes before the sleep. */
	syscall(SYS_setitimer, ITIMER_REAL, &(struct itimerval){ { 0, 100000 }, { 0, 100000 } }, NULL);
	syscall(SYS_nanosleep, &(struct timespec){ 100, 0 }, room());
	syscall(SYS_setitimer, ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

static void child_exits(void)
{
	if (!fork())
		_exit(7);
}

static void tasks(void)
{
	static char stack[65536];
	unsigned long cpus = 0x1f1;
	int ids[3];

	mark();
	syscall(SYS_prctl, PR_SET_NAME, "a\033name that is too long", JUNK, JUNK, JUNK);
	syscall(SYS_prctl, PR_GET_NAME, room(), JUNK, JUNK, JUNK);
	syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGHUP, JUNK, JUNK, JUNK);
	syscall(SYS_prctl, PR_GET_PDEATHSIG, room(), JUNK, JUNK, JUNK);
	syscall(SYS_prctl, PR_CAPBSET_READ, CAP_CHOWN, JUNK, JUNK, JUNK);
	syscall(SYS_sched_setaffinity, MARK, sizeof(cpus), &cpus);
	syscall(SYS_setrlimit, RLIMIT_CPU, &(struct rlimit){ 500, RLIM_INFINITY });
	syscall(SYS_sigaltstack, &(stack_t){ stack, 0, sizeof(stack) }, room());
	syscall(SYS_mremap, NULL, 0, 0, MREMAP_MAYMOVE, JUNK);
	syscall(SYS_setgroups, 0, NULL);
	syscall(SYS_sched_getaffinity, 0, 1024, room());
	syscall(SYS_getrusage, RUSAGE_SELF, room());
	syscall(SYS_sysinfo, room());
	syscall(SYS_uname, room());
	syscall(SYS_times, room());
	syscall(SYS_gettimeofday, room(), NULL);
	syscall(SYS_getresuid, ids, ids + 1, ids + 2);
	syscall(SYS_getrandom, room(), 5, 0);
	syscall(SYS_sched_getparam, 0, room());
	syscall(SYS_sched_getattr, 0, room(), 48, 0);
	syscall(SYS_io_uring_setup, 4, &(struct io_uring_params){ .cq_entries = 16, .flags = IORING_SETUP_CQSIZE });
	child_exits();
	syscall(SYS_wait4, -1, ids, 0, room());
	child_exits();
	syscall(SYS_waitid, P_ALL, 0, room(), WEXITED, NULL);
}

static void options(void)
{
	int fd = syscall(SYS_socket, AF_INET, SOCK_STREAM, 0);

	mark();
	syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 9 }, sizeof(struct linger));
	syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_LINGER, room(), &(int){ 64 });
	syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, room(), &(int){ 4 });
	syscall(SYS_getsockopt, fd, SOL_TCP, TCP_NODELAY, room(), &(int){ 4 });
	syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 2, 0 }, sizeof(struct timeval));
	syscall(SYS_getsockname, fd, room(), &(int){ 128 });
	syscall(SYS_ioctl, fd, SIOCGIFINDEX, strcpy(room(), "lo"));
	syscall(SYS_ioctl, fd, SIOCGIFINDEX, strcpy(room(), "none"));
	syscall(SYS_getsockopt, fd, SOL_TCP, TCP_INFO, room(), &(int){ 104 });
	syscall(SYS_ioctl, fd, SIOCGIFFLAGS, strcpy(room(), "lo"));
	syscall(SYS_ioctl, fd, SIOCGIFHWADDR, strcpy(room(), "lo"));
}

static void messages(void)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(2 * sizeof(int))];
	} rights = { { CMSG_LEN(2 * sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	char text[3][8] = { "XXXXXXX", "XXXXXXX", "XXXXXXX" };
	struct iovec out[] = { { "one", 3 }, { "t", 1 }, { "wo!", 3 } };
	struct iovec in[] = { { text[0], 8 }, { text[1], 8 }, { text[2], 8 } };
	struct mmsghdr sent[] = { { { .msg_iov = out, .msg_iovlen = 1 }, JUNK },
				  { { .msg_iov = out + 1, .msg_iovlen = 2 }, JUNK } };
	struct mmsghdr received[3] = { 0 };
	int pair[2];

	for (int i = 0; i < 3; i++)
		received[i].msg_hdr = (struct msghdr){ .msg_iov = in + i, .msg_iovlen = 1 };
	memcpy(CMSG_DATA(&rights.header), (int[]){ 0, 2 }, 2 * sizeof(int));
	syscall(SYS_socketpair, AF_UNIX, SOCK_DGRAM, 0, pair);
	mark();
	syscall(SYS_sendmmsg, pair[0], sent, 2, 0);
	syscall(SYS_recvmmsg, pair[1], received, 3, MSG_DONTWAIT, NULL);
	syscall(SYS_sendmmsg, -1, sent, 1, 0);
	syscall(SYS_sendmsg, pair[0], &(struct msghdr){ NULL, 0, out, 1, &rights, sizeof(rights) }, 0);
	syscall(SYS_recvmsg, pair[1], &(struct msghdr){ NULL, 0, in, 1, room(), 256 }, 0);
	syscall(SYS_setsockopt, pair[1], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int));
	syscall(SYS_sendmsg, pair[0], &(struct msghdr){ NULL, 0, out, 1, &rights, sizeof(rights) }, 0);
	syscall(SYS_recvmsg, pair[1], &(struct msghdr){ NULL, 0, in, 1, room(), 256 }, 0);
}

static void netlink(void)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} request = { { sizeof(request), RTM_GETLINK, NLM_F_REQUEST, 77 }, { .ifi_index = 1 } };
	int fd = syscall(SYS_socket, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);

	/* strace finds the protocol only of a socket that is bound. */
	syscall(SYS_bind, fd, &(struct sockaddr_nl){ AF_NETLINK }, sizeof(struct sockaddr_nl));
	mark();
	syscall(SYS_setsockopt, fd, SOL_NETLINK, NETLINK_CAP_ACK, &(int){ 1 }, sizeof(int));
	syscall(SYS_sendto, fd, &request, sizeof(request), 0, NULL, 0);
	syscall(SYS_recvmsg, fd, &(struct msghdr){ .msg_iov = &(struct iovec){ room(), 4096 }, .msg_iovlen = 1 }, 0);
	request.link.ifi_index = MARK;
	syscall(SYS_sendto, fd, &request, sizeof(request), 0, NULL, 0);
	syscall(SYS_recvfrom, fd, room(), 4096, 0, NULL, NULL);
}

/* Each call offers less room than the address needs. */
static void short_addresses(void)
{
	struct sockaddr_un name = { AF_UNIX, "\0abcdefgh" };
	int fd = socket(AF_UNIX, SOCK_DGRAM, 0), internet = socket(AF_INET6, SOCK_DGRAM, 0);
	struct iovec none = { 0 };
	socklen_t size = 11 + sprintf(name.sun_path + 9, "%07d", getpid());

	if (bind(fd, (struct sockaddr *)&name, size))
		exit(1);
	for (int i = 0; i < 3; i++)
		sendto(fd, "", 0, 0, (struct sockaddr *)&name, size);
	mark();
	syscall(SYS_getsockname, internet, room(), &(int){ 16 });
	syscall(SYS_getsockname, internet, room(), &(int){ 0 });
	syscall(SYS_recvfrom, fd, NULL, 0, 0, room(), &(int){ 5 });
	syscall(SYS_recvmsg, fd, &(struct msghdr){ room(), 6, &none, 1 }, 0);
	syscall(SYS_recvmmsg, fd, &(struct mmsghdr){ { room(), 7, &none, 1 } }, 1, 0, NULL);
	syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_LINGER, room(), &(int){ 4 });
}

/* Connects to itself, and prints the two ports. */
static void connect_over(int family, struct sockaddr *address, socklen_t size)
{
	int server = socket(family, SOCK_STREAM, 0), client = socket(family, SOCK_STREAM, 0);
	struct sockaddr_in6 own;

	if (bind(server, address, size) || listen(server, 1) || getsockname(server, address, &size) ||
	    connect(client, address, size) || getsockname(client, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) }))
		exit(1);

	int accepted = accept(server, NULL, NULL);
	struct stat ends[2];

	fstat(accepted, &ends[0]);
	fstat(client, &ends[1]);
	if (family == AF_UNIX)
		printf("%lu %lu\n", (long)ends[0].st_ino, (long)ends[1].st_ino);
	else
		printf("%d %d\n", ntohs(((struct sockaddr_in *)address)->sin_port), ntohs(own.sin6_port));
	syscall(SYS_fsync, server);
	syscall(SYS_fsync, client);
	syscall(SYS_fsync, accepted);
}

static void connections(void)
{
	struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	struct sockaddr_un local = { AF_UNIX };

	sprintf(local.sun_path, "\033%d", getpid());
	/* The folder that a guest shares holds no sockets. */
	if (chdir("/tmp"))
		exit(1);
	connect_over(AF_INET, (struct sockaddr *)&v4, sizeof(v4));
	connect_over(AF_INET6, (struct sockaddr *)&v6, sizeof(v6));
	connect_over(AF_UNIX, (struct sockaddr *)&local, sizeof(local));
	unlink(local.sun_path);
	syscall(SYS_fsync, socket(AF_INET, SOCK_DGRAM, 0));
	syscall(SYS_fsync, socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "files", files },	{ "terminal", terminal },     { "waits", waits },
		{ "tasks", tasks },	{ "options", options },	      { "messages", messages },
		{ "netlink", netlink }, { "short", short_addresses }, { "connections", connections },
	};

	for (int arg = 1; arg < argc; arg++) {
		/* Each scene starts with the same descriptors. */
		syscall(SYS_close_range, 3, ~0U, 0);
		for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++)
			if (!strcmp(argv[arg], scenes[i].name))
				scenes[i].play();
	}
	return 0;
}
