/*
 * Processes killed for lack of memory, and how much each had.
 *
 * Instead of: oomkill
 */
#include <probelet.h>

/* This runs in the task that asked for the memory, which need not be the victim. Either may be the target. */
ANY_TASK TRACEPOINT(oom, mark_victim)
{
	int victim = args->pid;
	const char *command = args->comm;
	as_size anonymous = args->anon_rss * 1024, files = args->file_rss * 1024, shared = args->shmem_rss * 1024;

	if (is_target(victim) || is_target((u32)bpf_get_current_pid_tgid()))
		show(victim, command, anonymous, files, shared, args->oom_score_adj);
}
