/*
 * Outgoing TCP connections: by whom, to where, and how the handshake went.
 *
 * Instead of: tcpconnect tcpconnlat
 */
#include <probelet.h>

enum {
	FAMILY_IPV4 = 2,
	PROTOCOL_TCP = 6,
	STATE_ESTABLISHED = 1,
	STATE_SYN_SENT = 2,
};

struct attempt {
	int pid;
	char command[16];
	u64 start;
};

#define CONNECTION(address_type) \
	int by;                  \
	char command[16];        \
	address_type address;    \
	as_port port;            \
	bool connected;          \
	as_duration took

EVENT(ipv4) {
	CONNECTION(as_ipv4);
};

EVENT(ipv6) {
	CONNECTION(as_ipv6);
};

HASH(_attempts, u64, struct attempt, 65536);

/* A connection starts in the task that calls connect(), so only the target's are remembered. */
TRACEPOINT(sock, inet_sock_set_state)
{
	u64 socket = (u64)args->skaddr;
	struct attempt attempt = { .pid = current_pid(), .start = bpf_ktime_get_ns() };

	if (args->protocol != PROTOCOL_TCP || args->newstate != STATE_SYN_SENT)
		return;
	bpf_get_current_comm(attempt.command, sizeof(attempt.command));
	bpf_map_update_elem(&_attempts, &socket, &attempt, BPF_ANY);
}

#define REPORT(name, source)                                                                \
	({                                                                                  \
		struct name *event = scratch(name);                                         \
		event->by = attempt->pid;                                                   \
		event->port = __builtin_bswap16(args->dport);                               \
		event->connected = args->newstate == STATE_ESTABLISHED;                     \
		event->took = bpf_ktime_get_ns() - attempt->start;                          \
		__builtin_memcpy(event->command, attempt->command, sizeof(event->command)); \
		__builtin_memcpy(&event->address, source, sizeof(event->address));          \
		submit(name, event);                                                        \
	})

/* The answer arrives in an interrupt, on top of whichever task is running. */
ANY_TASK TRACEPOINT(sock, inet_sock_set_state)
{
	u64 socket = (u64)args->skaddr;
	struct attempt *attempt = bpf_map_lookup_elem(&_attempts, &socket);

	if (!attempt || args->oldstate != STATE_SYN_SENT)
		return;
	if (args->family == FAMILY_IPV4)
		REPORT(ipv4, args->daddr);
	else
		REPORT(ipv6, args->daddr_v6);
	bpf_map_delete_elem(&_attempts, &socket);
}
