/*
 * Each change of a TCP socket's state, with the time in the old one. Whole machine.
 *
 * Instead of: tcpstates solisten
 */
#include <vmlinux.h>
#include <probelet.h>

#define AF_INET6 10

PARAM(u16, only_port, 0, "Show only sockets with this port at either end");

HASH(_changed_at, const void *, u64, 262144);

/* Only a run without a target includes the idle task. */
BEGIN()
{
	if (!is_target(0))
		print("this script shows the whole machine, whatever the target");
}

/* Most changes come with a packet, in an interrupt. The event's task then has nothing to do with the socket. */
ANY_TASK TRACEPOINT(sock, inet_sock_set_state)
{
	u16 port = args->sport, peer_port = args->dport;

	if (args->protocol != IPPROTO_TCP || (only_port && port != only_port && peer_port != only_port))
		return;

	u64 now = bpf_ktime_get_ns(), before = map_get(_changed_at, args->skaddr);
	as_duration after = before ? now - before : 0;
	as_tcp_state from = args->oldstate, to = args->newstate;
	as_ip peer = ip_address(AF_INET6, args->daddr_v6); /* which holds an IPv4 address too */

	show(port, peer, peer_port, from, to, after);
	if (args->newstate == TCP_CLOSE)
		map_delete(_changed_at, args->skaddr);
	else
		map_put(_changed_at, args->skaddr, now);
}
