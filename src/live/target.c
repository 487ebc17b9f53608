#include "live/target.h"

#include <unistd.h>

#include "kernel/cpus.h"
#include "kernel/procfs.h"

static bool is_alive(const struct pl_target *target, pid_t id)
{
	struct pl_task_status status;

	if (!pl_proc_status(id, &status))
		return false;
	if (!status.dead || target->kind == PL_TARGET_THREADS)
		return !status.dead;

	/* A process outlives its main thread. */
	g_autoptr(GArray) threads = pl_proc_threads(id);

	return threads->len > 1;
}

static bool check_id(const struct pl_target *target, pid_t id, GError **error)
{
	const char *noun = target->kind == PL_TARGET_THREADS ? "thread" : "process";
	struct pl_task_status status;

	if (!pl_proc_status(id, &status))
		return pl_fail(error, PL_ERROR_SYSTEM, "there is no %s %d%s", noun, id,
			       pl_proc_in_pid_namespace() ? " in probelet's pid namespace" : "");
	if (status.pid == getpid())
		return pl_fail(error, PL_ERROR_USAGE, "%s %d is probelet itself", noun, id);
	if (target->kind == PL_TARGET_PROCESSES && status.pid != id)
		return pl_fail(error, PL_ERROR_USAGE, "%d is a thread of process %d; use -t %d or -p %d", id,
			       status.pid, id, status.pid);
	if (!is_alive(target, id))
		return pl_fail(error, PL_ERROR_SYSTEM, "%s %d has already exited", noun, id);
	return true;
}

static bool check_cpus(const GArray *cpus, GError **error)
{
	g_autoptr(GArray) online = pl_cpus_online(error);

	for (guint i = 0; online && i < cpus->len; i++)
		if (!pl_cpus_has(online, g_array_index(cpus, int, i)))
			return pl_fail(error, PL_ERROR_USAGE, "CPU %d is not online; the highest that is, is %d",
				       g_array_index(cpus, int, i), pl_cpus_limit(online) - 1);
	return online;
}

bool pl_target_check(const struct pl_target *target, GError **error)
{
	if (target->cpus && !check_cpus(target->cpus, error))
		return false;
	if (target->kind == PL_TARGET_COMMAND)
		return pl_proc_check_self(error);
	if (!pl_proc_check(error))
		return false;
	for (guint i = 0; target->ids && !target->ids_may_be_gone && i < target->ids->len; i++)
		if (!check_id(target, g_array_index(target->ids, pid_t, i), error))
			return false;
	return true;
}

static GArray *owners_of(const GArray *threads)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GArray *processes = g_array_new(FALSE, FALSE, sizeof(pid_t));
	struct pl_task_status status;

	for (guint i = 0; i < threads->len; i++)
		if (pl_proc_status(g_array_index(threads, pid_t, i), &status) &&
		    g_hash_table_add(seen, GINT_TO_POINTER(status.pid)))
			g_array_append_val(processes, status.pid);
	return processes;
}

GArray *pl_target_processes(const struct pl_target *target)
{
	if (target->kind == PL_TARGET_ALL)
		return pl_proc_processes();
	if (target->kind == PL_TARGET_COMMAND)
		return g_array_new(FALSE, FALSE, sizeof(pid_t));
	if (target->kind == PL_TARGET_PROCESSES && !target->no_inherit)
		return pl_proc_family(target->ids);
	return owners_of(target->ids);
}

GArray *pl_target_all_threads(const struct pl_target *target)
{
	g_autoptr(GArray) processes = pl_target_processes(target);
	GArray *all = g_array_new(FALSE, FALSE, sizeof(pid_t));

	for (guint i = 0; i < processes->len; i++) {
		g_autoptr(GArray) threads = pl_proc_threads(g_array_index(processes, pid_t, i));

		g_array_append_vals(all, threads->data, threads->len);
	}
	return all;
}

struct pl_target_watch {
	const struct pl_target *target;
	guint count;
	u64 start_times[];
};

static pid_t id_at(const struct pl_target_watch *watch, guint index)
{
	return g_array_index(watch->target->ids, pid_t, index);
}

struct pl_target_watch *pl_target_watch_new(const struct pl_target *target)
{
	guint count = target->ids ? target->ids->len : 0;
	struct pl_target_watch *watch = g_malloc(sizeof(*watch) + count * sizeof(u64));

	watch->target = target;
	watch->count = count;
	for (guint i = 0; i < count; i++)
		watch->start_times[i] = pl_proc_start_time(id_at(watch, i));
	return watch;
}

void pl_target_watch_free(struct pl_target_watch *watch)
{
	g_free(watch);
}

static bool is_reused(const struct pl_target_watch *watch, guint index)
{
	u64 start_time = pl_proc_start_time(id_at(watch, index));

	return start_time != PL_NO_START_TIME && start_time != watch->start_times[index];
}

bool pl_target_check_same(const struct pl_target_watch *watch, GError **error)
{
	for (guint i = 0; i < watch->count; i++)
		if (is_reused(watch, i))
			return pl_fail(error, PL_ERROR_SYSTEM,
				       "the target %d ended while probelet attached, and another task has its id now",
				       id_at(watch, i));
	return true;
}

bool pl_target_has_ended(const struct pl_target_watch *watch, guint *gone)
{
	if (!watch->count)
		return false;
	while (*gone < watch->count && (!is_alive(watch->target, id_at(watch, *gone)) || is_reused(watch, *gone)))
		++*gone;
	return *gone == watch->count;
}
