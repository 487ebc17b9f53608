/*
 * Who uses the network: TCP bytes sent and received, by process and peer.
 *
 * Instead of: tcptop tcpsubnet
 */
#include <vmlinux.h>
#include <probelet.h>

#define AF_INET 2
#define MSG_PEEK 2

struct talker {
	char comm[16];
	u16 port;
	as_ip peer;
	as_port peer_port;
};

COUNTS(sent, struct talker, 65536);
COUNTS(received, struct talker, 65536);

/* The TCP socket behind a descriptor that is open, or NULL if it is something else. */
static struct sock *tcp_sock_of(int fd)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct file *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(task, files, fdt, fd) + fd);

	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sock = BPF_CORE_READ(socket, sk);
	bool is_stream = BPF_CORE_READ(socket, file) == file && BPF_CORE_READ(sock, sk_type) == SOCK_STREAM;

	return is_stream && BPF_CORE_READ(sock, sk_protocol) == IPPROTO_TCP ? sock : NULL;
}

static __always_inline as_ip peer_of(struct sock *sock)
{
	int family = BPF_CORE_READ(sock, __sk_common.skc_family);

	if (family == AF_INET)
		return ip_address(family, &sock->__sk_common.skc_daddr);
	return ip_address(family, &sock->__sk_common.skc_v6_daddr);
}

static void add(int fd, long result, bool is_sent)
{
	struct sock *sock = result > 0 ? tcp_sock_of(fd) : NULL;

	if (!sock)
		return;

	struct talker talker = {
		.port = BPF_CORE_READ(sock, __sk_common.skc_num),
		.peer = peer_of(sock),
		.peer_port = BPF_CORE_READ(sock, __sk_common.skc_dport),
	};

	bpf_get_current_comm(talker.comm, sizeof(talker.comm));
	if (is_sent)
		count_add(sent, talker, (as_size)result);
	else
		count_add(received, talker, (as_size)result);
}

SYSCALL_EXIT("write, writev, sendto, sendmsg, sendfile*", long result, int fd)
{
	add(fd, result, true);
}

SYSCALL_EXIT("read, readv", long result, int fd)
{
	add(fd, result, false);
}

/* What a program only peeks at, it will receive again. */
SYSCALL_EXIT(recvfrom, long result, int fd, void *buffer, u64 size, int flags)
{
	if (!(flags & MSG_PEEK))
		add(fd, result, false);
}

SYSCALL_EXIT(recvmsg, long result, int fd, void *message, int flags)
{
	if (!(flags & MSG_PEEK))
		add(fd, result, false);
}

SYSCALL_EXIT(splice, long result, int from, void *offset, int to)
{
	add(from, result, false);
	add(to, result, true);
}
