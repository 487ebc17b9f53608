/*
 * Run-queue delay: how long threads that could run waited for a CPU.
 *
 * Instead of: runqlat runqslower
 */
#include <probelet.h>

PARAM(u64, slow_us, 0, "Also show each wait of at least this many microseconds; 0 shows none");

/* The event's own task is the one that had the CPU last. */
EVENT(slow) {
	int thread;
	as_duration waited;
};

HASH(_ready_since, int, u64, 65536);
HIST(microseconds);

static void ready(int thread)
{
	u64 now = bpf_ktime_get_ns();

	if (thread && is_target(thread))
		bpf_map_update_elem(&_ready_since, &thread, &now, BPF_ANY);
}

/* The current task here is the waker, so these probes run for any task, and ask about the one that is woken. */
ANY_TASK TRACEPOINT(sched, sched_wakeup)
{
	ready(args->pid);
}

ANY_TASK TRACEPOINT(sched, sched_wakeup_new)
{
	ready(args->pid);
}

ANY_TASK TRACEPOINT(sched, sched_switch)
{
	int previous = args->prev_pid, next = args->next_pid;
	u64 *since = bpf_map_lookup_elem(&_ready_since, &next);

	if (since) {
		u64 waited = bpf_ktime_get_ns() - *since;

		hist_add(microseconds, waited / 1000);
		if (slow_us && waited >= slow_us * 1000)
			emit(slow, next, waited);
		bpf_map_delete_elem(&_ready_since, &next);
	}
	/* The low bits are the ways of sleeping. With none set, the thread was preempted and goes back in the queue. */
	if (args->prev_state & 0xff)
		bpf_map_delete_elem(&_ready_since, &previous);
	else
		ready(previous);
}
