/*
 * Time in device interrupts and in soft interrupts, by name. Whole machine.
 *
 * Instead of: hardirqs softirqs
 */
#include <vmlinux.h>
#include <probelet.h>

static const char soft_names[][16] = { "HI",	   "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
				       "IRQ_POLL", "TASKLET", "SCHED",	"HRTIMER", "RCU" };

/* By CPU. A device's interrupt can land on a soft one, but neither kind lands on its own. */
HASH(_hard_since, u32, u64, 8192);
HASH(_soft_since, u32, u64, 8192);
STATS(hard, char[32]);
STATS(soft, char[16]);

/* Only a run without a target includes the idle task. */
BEGIN()
{
	if (!is_target(0))
		print("this script shows the whole machine, whatever the target");
}

ANY_TASK RAW_TRACEPOINT(irq_handler_entry)
{
	map_put(_hard_since, bpf_get_smp_processor_id(), bpf_ktime_get_ns());
}

ANY_TASK RAW_TRACEPOINT(irq_handler_exit, int number, struct irqaction *action)
{
	u64 since = map_get(_hard_since, bpf_get_smp_processor_id());

	if (map_delete(_hard_since, bpf_get_smp_processor_id()))
		stats_add(hard, BPF_CORE_READ(action, name), (as_duration)(bpf_ktime_get_ns() - since));
}

ANY_TASK RAW_TRACEPOINT(softirq_entry)
{
	map_put(_soft_since, bpf_get_smp_processor_id(), bpf_ktime_get_ns());
}

ANY_TASK RAW_TRACEPOINT(softirq_exit, u64 number)
{
	u64 since = map_get(_soft_since, bpf_get_smp_processor_id());

	if (map_delete(_soft_since, bpf_get_smp_processor_id()) && number < sizeof(soft_names) / sizeof(soft_names[0]))
		stats_add(soft, soft_names[number], (as_duration)(bpf_ktime_get_ns() - since));
}
