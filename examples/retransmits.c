/*
 * TCP packets that were sent again, and a count for each peer. Whole machine.
 *
 * Instead of: tcpretrans
 */
#include <vmlinux.h>
#include <probelet.h>

#define AF_INET6 10

PARAM(u16, only_port, 0, "Show only sockets with this port at either end");

EVENT(resent) {
	u16 port;
	as_ip peer;
	u16 peer_port;
	as_tcp_state state;
};

/* Only a run without a target includes the idle task. */
BEGIN()
{
	if (!is_target(0))
		print("this script shows the whole machine, whatever the target");
}

static void report(u16 port, const void *address, u16 peer_port, int state)
{
	as_ip peer = ip_address(AF_INET6, address); /* which holds an IPv4 address too */

	if (only_port && port != only_port && peer_port != only_port)
		return;
	emit(resent, port, peer, peer_port, state);
	count_by(peer);
}

/* A timer or a packet causes this, in an interrupt. The event's task has nothing to do with the socket. */
ANY_TASK TRACEPOINT(tcp, tcp_retransmit_skb)
{
	report(args->sport, args->daddr_v6, args->dport, args->state);
}

ANY_TASK TRACEPOINT(tcp, tcp_retransmit_synack)
{
	report(args->sport, args->daddr_v6, args->dport, TCP_SYN_RECV);
}
