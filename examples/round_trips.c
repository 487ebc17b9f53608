/*
 * TCP's estimate of the round-trip time, by peer. Whole machine.
 *
 * Instead of: tcprtt
 */
#include <vmlinux.h>
#include <probelet.h>

#define AF_INET 2

PARAM(u16, only_port, 0, "Count only sockets with this port at either end");

/* Only a run without a target includes the idle task. */
BEGIN()
{
	if (!is_target(0))
		print("this script shows the whole machine, whatever the target");
}

static __always_inline as_ip peer_of(struct sock *sock)
{
	int family = BPF_CORE_READ(sock, __sk_common.skc_family);

	if (family == AF_INET)
		return ip_address(family, &sock->__sk_common.skc_daddr);
	return ip_address(family, &sock->__sk_common.skc_v6_daddr);
}

/* This runs for each packet that an established connection receives, mostly in an interrupt. */
ANY_TASK RAW_TRACEPOINT(tcp_probe, struct sock *sock)
{
	u16 port = BPF_CORE_READ(sock, __sk_common.skc_num);
	u16 peer_port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
	/* The kernel keeps eighths of a microsecond, and 0 until it has measured. */
	as_duration round_trip = BPF_CORE_READ((struct tcp_sock *)sock, srtt_us) / 8 * 1000ULL;
	as_ip peer = peer_of(sock);

	if (round_trip && (!only_port || port == only_port || peer_port == only_port))
		hist_by(round_trip, peer);
}
