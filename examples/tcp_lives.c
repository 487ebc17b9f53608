/*
 * TCP connections as they end: whose they were, how long they lasted, and their bytes.
 *
 * Instead of: tcplife tcptracer
 */
#include <vmlinux.h>
#include <probelet.h>

#define AF_INET6 10

struct opener {
	int by;
	char command[16];
	bool incoming;
	u64 since;
};

HASH(_openers, const void *, struct opener, 262144);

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

static void remember(const void *sock, bool incoming)
{
	struct opener opener = { .by = current_pid(), .incoming = incoming, .since = bpf_ktime_get_ns() };

	bpf_get_current_comm(opener.command, sizeof(opener.command));
	map_put(_openers, sock, opener);
}

/* These two run in the task that connects or accepts, so only the target's connections are remembered. */
TRACEPOINT(sock, inet_sock_set_state)
{
	if (args->protocol == IPPROTO_TCP && args->newstate == TCP_SYN_SENT)
		remember(args->skaddr, false);
}

SYSCALL_EXIT("accept, accept4", int fd)
{
	struct sock *sock = fd >= 0 ? tcp_sock_of(fd) : NULL;

	if (sock && BPF_CORE_READ(sock, __sk_common.skc_state) != TCP_CLOSE)
		remember(sock, true);
}

/* The last packet arrives in an interrupt, on top of whichever task is running. */
ANY_TASK TRACEPOINT(sock, inet_sock_set_state)
{
	if (args->newstate != TCP_CLOSE)
		return;

	const struct tcp_sock *tcp = args->skaddr;
	struct opener opener = map_get(_openers, tcp);

	if (!map_delete(_openers, tcp) || args->oldstate == TCP_SYN_SENT)
		return;

	as_ip peer = ip_address(AF_INET6, args->daddr_v6); /* which holds an IPv4 address too */
	u16 port = args->sport, peer_port = args->dport;
	as_size sent = BPF_CORE_READ(tcp, bytes_sent) - BPF_CORE_READ(tcp, bytes_retrans);
	as_size received = BPF_CORE_READ(tcp, bytes_received);
	as_duration lasted = bpf_ktime_get_ns() - opener.since;

	/* TCP counts the peer's FIN as a byte. */
	if (BPF_CORE_READ((struct sock *)tcp, __sk_common.skc_flags) & 1 << SOCK_DONE)
		received--;
	show(opener.by, opener.command, opener.incoming, port, peer, peer_port, sent, received, lasted);
}
