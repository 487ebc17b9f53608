/*
 * TCP and UDP packets that the kernel dropped, with its reason. Whole machine.
 *
 * Instead of: tcpdrop
 */
#include <vmlinux.h>
#include <probelet.h>

#define AF_INET 2
#define AF_INET6 10
#define ETH_P_IP 0x0800
#define ETH_P_IPV6 0x86dd

PARAM(u16, only_port, 0, "Show only packets with this port at either end");

EVENT(dropped) {
	bool udp;
	as_ip from;
	as_port from_port;
	as_ip to;
	as_port to_port;
	as_symbol where;
	STRING(reason, 64);
};

/* Only a run without a target includes the idle task. */
BEGIN()
{
	if (!is_target(0))
		print("this script shows the whole machine, whatever the target");
}

/* Fills in the addresses and ports, or returns false for a packet that is neither TCP nor UDP. */
static bool read_headers(struct sk_buff *packet, struct dropped *event)
{
	u16 type = bpf_ntohs(BPF_CORE_READ(packet, protocol)), ports[2];
	const u8 *start = BPF_CORE_READ(packet, head) + BPF_CORE_READ(packet, network_header);
	u8 header[10], protocol = 0;

	bpf_probe_read_kernel(header, sizeof(header), start);
	if (type == ETH_P_IP) {
		protocol = header[9];
		event->from = ip_address(AF_INET, start + 12);
		event->to = ip_address(AF_INET, start + 16);
		/* Only a packet's first fragment has the ports. */
		if (header[6] & 0x1f || header[7])
			return false;
		start += (header[0] & 0xf) * 4;
	} else if (type == ETH_P_IPV6) {
		protocol = header[6];
		event->from = ip_address(AF_INET6, start + 8);
		event->to = ip_address(AF_INET6, start + 24);
		start += 40;
	}
	bpf_probe_read_kernel(ports, sizeof(ports), start);
	event->from_port = ports[0];
	event->to_port = ports[1];
	event->udp = protocol == IPPROTO_UDP;
	return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP;
}

/* Packets arrive in an interrupt. The event's task has nothing to do with them. */
ANY_TASK RAW_TRACEPOINT(kfree_skb, struct sk_buff *packet, u64 where, int reason)
{
	struct dropped *event = scratch(dropped);
	struct btf_ptr value = { &reason, bpf_core_type_id_kernel(enum skb_drop_reason) };

	if (!read_headers(packet, event))
		return;
	if (only_port && bpf_ntohs(event->from_port) != only_port && bpf_ntohs(event->to_port) != only_port)
		return;
	/* The numbers differ between kernels, so the running one is asked for the name. */
	bpf_snprintf_btf(event->reason, sizeof(event->reason), &value, sizeof(value), BTF_F_COMPACT | BTF_F_NONAME);
	event->where = where;
	submit(dropped, event);
}
