/*
 * New processes and threads, and how each process ended.
 *
 * Instead of: exitsnoop threadsnoop pidpersec
 */
#include <vmlinux.h>
#include <probelet.h>

EVENT(started) {
	int child;
	bool thread;
};

EVENT(ended) {
	char command[16];
	int status;
	as_signal signal;
	as_duration lived;
};

HASH(_ended, struct task_struct *, bool, 65536);
COUNTS(new_processes);
COUNTS(new_threads);

/* This runs in the parent, so -g shows the code that started the child. */
RAW_TRACEPOINT(task_newtask, struct task_struct *task)
{
	int child = BPF_CORE_READ(task, pid);
	bool thread = child != BPF_CORE_READ(task, tgid);

	emit(started, child, thread);
	if (thread)
		count_add(new_threads, 1);
	else
		count_add(new_processes, 1);
}

RAW_TRACEPOINT(sched_process_exit, struct task_struct *task)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	int code = BPF_CORE_READ(task, signal, group_exit_code);
	bool yes = true;

	/* A process ends with its last thread. Several may find none left, and only the first gets into the map. */
	if (BPF_CORE_READ(task, signal, live.counter) || bpf_map_update_elem(&_ended, &leader, &yes, BPF_NOEXIST))
		return;

	struct ended event = { .status = code >> 8, .signal = code & 0x7f };

	event.lived = bpf_ktime_get_ns() - BPF_CORE_READ(leader, start_time);
	read_kernel_str(event.command, &leader->comm);
	submit(ended, &event);
}

ANY_TASK RAW_TRACEPOINT(sched_process_free, struct task_struct *task)
{
	map_delete(_ended, task);
}
