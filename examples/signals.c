/*
 * Signals that the target sends or gets, and calls of kill() that failed.
 *
 * Instead of: killsnoop sigsnoop
 */
#include <vmlinux.h>
#include <probelet.h>

/* The codes of kill(), sigqueue() and tgkill(). */
#define SI_USER 0
#define SI_QUEUE (-1)
#define SI_TKILL (-6)

EVENT(sent) {
	as_signal signal;
	int to;
	char command[16];
	bool by_kernel; /* if so, the event's task may be just the one that an interrupt landed on */
};

EVENT(failed) {
	as_signal signal;
	int to;
	as_errno error;
};

static bool is_by_kernel(struct kernel_siginfo *info)
{
	/* In place of a pointer, 0 stands for the current task and 1 for the kernel. */
	if ((u64)info <= 1)
		return info != NULL;

	int code = BPF_CORE_READ(info, si_code);

	return code != SI_USER && code != SI_QUEUE && code != SI_TKILL;
}

/* This runs in the sender, which may be anyone. */
ANY_TASK RAW_TRACEPOINT(signal_generate, int signal, struct kernel_siginfo *info, struct task_struct *receiver)
{
	struct sent event = { signal, BPF_CORE_READ(receiver, pid), .by_kernel = is_by_kernel(info) };
	bool is_from_target = !event.by_kernel && is_target((u32)bpf_get_current_pid_tgid());

	read_kernel_str(event.command, &receiver->comm);
	if (is_from_target || is_target(event.to))
		submit(sent, &event);
}

SYSCALL_EXIT(kill, long result, int to, int signal)
{
	if (result < 0)
		emit(failed, signal, to, -result);
}
