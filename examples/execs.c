/*
 * Commands executed, with their arguments.
 *
 * Instead of: execsnoop
 */
#include <vmlinux.h>
#include <probelet.h>

#define LINE_SIZE 512

EVENT(exec) {
	STRING(file, 4096);
	STRING(line, LINE_SIZE + sizeof("..."));
};

/* This fires once the new program is in place, so failed attempts along the PATH do not show. */
RAW_TRACEPOINT(sched_process_exec, struct task_struct *task, int old_pid, struct linux_binprm *program)
{
	struct exec *event = scratch(exec);
	u64 start = BPF_CORE_READ(task, mm, arg_start);
	u64 length = BPF_CORE_READ(task, mm, arg_end) - start - 1;

	read_kernel_str(event->file, BPF_CORE_READ(program, filename));
	if (length > LINE_SIZE) {
		length = LINE_SIZE;
		__builtin_memcpy(event->line + LINE_SIZE, "...", 3);
	}
	bpf_probe_read_user(event->line, length, (void *)start);
	/* The arguments lie end to end, with a NUL after each. */
	for (u64 i = 0; i < length; i++)
		if (!event->line[i])
			event->line[i] = ' ';
	submit(exec, event);
}
