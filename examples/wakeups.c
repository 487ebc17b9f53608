/*
 * What ends a thread's sleep: the time asleep, by the stack that woke it.
 *
 * Instead of: wakeuptime offwaketime
 */
#include <vmlinux.h>
#include <probelet.h>

struct wakeup {
	char woken[16];
	char running[16]; /* the waker, unless the stack shows an interrupt, which only landed on this task */
	as_stack stack;
};

HASH(_asleep_since, int, u64, 65536);
STATS(asleep, struct wakeup, 16384);

ANY_TASK RAW_TRACEPOINT(sched_switch, bool preempted, struct task_struct *previous, struct task_struct *next)
{
	int leaving = BPF_CORE_READ(previous, pid);

	if (leaving && is_target(leaving) && !BPF_CORE_READ(previous, exit_state))
		map_put(_asleep_since, leaving, bpf_ktime_get_ns());
	map_delete(_asleep_since, BPF_CORE_READ(next, pid));
}

/* Unlike sched_wakeup, this fires on the waker's CPU and stack. */
ANY_TASK RAW_TRACEPOINT(sched_waking, struct task_struct *task)
{
	u64 since = map_get(_asleep_since, BPF_CORE_READ(task, pid));

	if (!since)
		return;

	struct wakeup wakeup = { .stack = kernel_stack() };

	read_kernel_str(wakeup.woken, &task->comm);
	bpf_get_current_comm(wakeup.running, sizeof(wakeup.running));
	stats_add(asleep, wakeup, (as_duration)(bpf_ktime_get_ns() - since));
}
