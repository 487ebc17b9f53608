/*
 * Where threads wait: time off the CPU, by stack.
 *
 * Instead of: offcputime
 */
#include <probelet.h>

struct wait {
	u64 since;
	as_stack stack;
};

HASH(_waits, int, struct wait, 65536);
COUNTS(microseconds, as_stack);

/* The current task is the one that leaves the CPU, so this runs only for the target, and on its stack. */
TRACEPOINT(sched, sched_switch)
{
	int thread = args->prev_pid;
	bool dead = args->prev_state & 0x30;

	if (thread && !dead) {
		struct wait wait = { bpf_ktime_get_ns(), whole_stack() };

		bpf_map_update_elem(&_waits, &thread, &wait, BPF_ANY);
	}
}

/* It comes back when some other task leaves. */
ANY_TASK TRACEPOINT(sched, sched_switch)
{
	int thread = args->next_pid;
	struct wait *wait = bpf_map_lookup_elem(&_waits, &thread);

	if (!wait)
		return;
	count_add(microseconds, wait->stack, (bpf_ktime_get_ns() - wait->since) / 1000);
	bpf_map_delete_elem(&_waits, &thread);
}
