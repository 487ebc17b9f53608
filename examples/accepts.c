/*
 * Incoming TCP connections: from where, and how many more wait in the listener's queue.
 *
 * Instead of: tcpaccept tcpsynbl
 */
#include <vmlinux.h>
#include <probelet.h>

#define AF_INET 2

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

SYSCALL_EXIT("accept, accept4", int fd, int listening_fd)
{
	struct sock *sock = fd >= 0 ? tcp_sock_of(fd) : NULL;

	if (!sock)
		return;

	struct sock *listener = tcp_sock_of(listening_fd);
	as_ip peer = peer_of(sock);
	as_port peer_port = BPF_CORE_READ(sock, __sk_common.skc_dport);
	u16 port = BPF_CORE_READ(sock, __sk_common.skc_num);
	/* While more than the backlog wait, the kernel ignores new connections. */
	u32 waiting = BPF_CORE_READ(listener, sk_ack_backlog);
	u32 backlog = BPF_CORE_READ(listener, sk_max_ack_backlog);

	show(port, peer, peer_port, waiting, backlog);
	hist_by(waiting, port, backlog);
}
