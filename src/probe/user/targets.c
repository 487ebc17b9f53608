#include "probe/user/targets.h"

#include "bpf/uprobe_link.h"
#include "kernel/procfs.h"
#include "symbols/traits.h"

/* Each needs links of its own. */
#define MAX_CONFINED_PROCESSES 32

static void add_once(GArray *processes, pid_t pid)
{
	for (guint i = 0; i < processes->len; i++)
		if (g_array_index(processes, pid_t, i) == pid)
			return;
	g_array_append_val(processes, pid);
}

GArray *pl_user_target_processes(const struct pl_probe_env *env, bool roots_only)
{
	bool has_family = env->pids->len && !roots_only;
	GArray *processes = has_family ? pl_proc_family(env->pids) : g_array_new(false, false, sizeof(pid_t));
	struct pl_task_status status;

	/* An id may be a thread's. */
	for (guint i = 0; i < env->pids->len; i++)
		if (pl_proc_status(g_array_index(env->pids, pid_t, i), &status))
			add_once(processes, status.pid);
	if (env->command_pid)
		add_once(processes, env->command_pid);
	return processes;
}

const struct pl_program_files *pl_user_target_files(struct pl_probe_env *env)
{
	struct pl_program_files *files = g_datalist_get_data(&env->shared, "target files");

	if (files)
		return files;
	files = pl_program_files_new();
	g_datalist_set_data_full(&env->shared, "target files", files, (GDestroyNotify)pl_program_files_free);
	if (env->command) {
		pl_program_files_add_command(files, env->command);
	} else if (env->all_tasks) {
		pl_program_files_add_missing(files, "every program of the machine");
	} else {
		g_autoptr(GArray) processes = pl_user_target_processes(env, env->roots_only);

		for (guint i = 0; i < processes->len; i++)
			pl_program_files_add_process(files, g_array_index(processes, pid_t, i));
	}
	return files;
}

/* The kernel confines a probe to a process that exists, and does not follow it into a new one. */
bool pl_user_can_confine(struct pl_probe_env *env, bool with_multi_links)
{
	g_autoptr(GArray) processes = pl_user_target_processes(env, env->roots_only);

	if (env->all_tasks || processes->len > MAX_CONFINED_PROCESSES)
		return false;

	const struct pl_program_files *files = pl_user_target_files(env);

	if (!env->roots_only && files->traits & (PL_TRAIT_FORKS | PL_TRAIT_EXECS))
		return false;
	/* The kernel knows a process by its first thread. Single links stop working when that one ends. */
	if (!with_multi_links)
		return !(files->traits & PL_TRAIT_ENDS_THREADS);
	return (env->command || !files->missing) && pl_uprobe_multi_takes_process();
}
