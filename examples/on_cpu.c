/*
 * How long threads run each time that they get a CPU, and how often they move to another.
 *
 * Instead of: cpudist
 */
#include <vmlinux.h>
#include <probelet.h>

HASH(_running_since, int, u64, 65536);
HIST(turns, char[16]);

/* The current task is the one that leaves the CPU, so this runs for any task, and asks about the one that comes. */
ANY_TASK RAW_TRACEPOINT(sched_switch, bool preempted, struct task_struct *previous, struct task_struct *next)
{
	int leaving = BPF_CORE_READ(previous, pid), coming = BPF_CORE_READ(next, pid);
	u64 now = bpf_ktime_get_ns(), since = map_get(_running_since, leaving);

	if (since) {
		hist_add(turns, current_comm(), (as_duration)(now - since));
		map_delete(_running_since, leaving);
	}
	if (coming && is_target(coming))
		map_put(_running_since, coming, now);
}

struct migration {
	char comm[16];
	u32 from;
	u32 to;
};

COUNTS(migrations, struct migration, 65536);

/* A thread is moved by whoever wakes it, or by the load balancer. */
ANY_TASK RAW_TRACEPOINT(sched_migrate_task, struct task_struct *task, u32 to)
{
	struct migration migration = { .from = BPF_CORE_READ(task, thread_info.cpu), .to = to };

	read_kernel_str(migration.comm, &task->comm);
	if (migration.from != to && is_target(BPF_CORE_READ(task, pid)))
		count_add(migrations, migration, 1);
}
