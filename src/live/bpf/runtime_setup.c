#include "live/bpf/runtime_setup.h"

#include <bpf/btf.h>

#include "kernel/cpus.h"
#include "kernel/memory.h"
#include "kernel/procfs.h"
#include "link/linker.h"
#include "spec/script_path.h"
#include "stream/stack_ids.h"

#define MIB (1024 * 1024)
#define DEFAULT_RING (16 * MIB)
#define RING_FOR_STACKS (32 * MIB)
#define ALL_DEFAULT_RINGS (256 * MIB)
#define SMALLEST_DEFAULT_RING MIB
#define LARGEST_RING (256 * MIB)
#define MAX_OPEN_CALLS 262144
#define MAX_LOOPING_CALLS 16384

static u64 ring_size(const struct pl_script_set *set, u32 ring_count)
{
	u64 size = set->codegen->copies_stacks ? RING_FOR_STACKS : DEFAULT_RING;

	if (!pl_codegen_uses_rings(set->codegen))
		return sysconf(_SC_PAGESIZE);
	if (set->config->ring_size)
		return set->config->ring_size;
	/* The default leaves as much again for the maps and for probelet itself. */
	while (size > SMALLEST_DEFAULT_RING &&
	       (size * ring_count > ALL_DEFAULT_RINGS || !pl_memory_fits(2 * size * ring_count)))
		size /= 2;
	return size;
}

void pl_runtime_begin_rings(struct pl_script_set *set, const char *script)
{
	bool sends = pl_script_is_text(script) && (strstr(script, "show(") || strstr(script, "print("));

	if (!sends || set->early_rings || set->config->ring_size)
		return;

	g_autoptr(GArray) present = pl_cpus_present(NULL);
	u32 count = present ? pl_cpus_limit(present) : 0;
	u64 total = (u64)DEFAULT_RING * count;

	/* The memory must be so plentiful that ring_size() decides the same with these rings in it. */
	if (total && total <= ALL_DEFAULT_RINGS && pl_memory_fits(4 * total))
		set->early_rings = pl_runtime_early_rings(DEFAULT_RING, count);
}

static bool size_rings(const struct pl_script_set *set, struct pl_runtime_config *config, GError **error)
{
	g_autoptr(GArray) present = pl_cpus_present(error);

	if (!present)
		return false;
	config->ring_count = pl_cpus_limit(present);

	u64 size = ring_size(set, config->ring_count);

	if (size > LARGEST_RING)
		return pl_fail(error, PL_ERROR_USAGE,
			       "-m is too large: a script's buffer has at most %d MiB for each CPU",
			       LARGEST_RING / MIB);
	config->ring_size = size;
	return pl_memory_check(size * config->ring_count, "the buffers of all CPUs", "give a smaller -m", error);
}

static bool any_site(const struct pl_programs *programs,
		     bool (*matches)(const struct pl_site *site, const struct pl_probe_env *env))
{
	for (guint i = 0; i < programs->all->len; i++) {
		const GArray *inputs = ((struct pl_live_program *)programs->all->pdata[i])->inputs;

		for (guint j = 0; j < inputs->len; j++)
			if (matches(g_array_index(inputs, struct pl_link_input, j).site, programs->env))
				return true;
	}
	return false;
}

/* A writer that is preempted in mid-record would hold up its ring, so a run with such a site needs spare ones. */
static bool can_be_preempted(const struct pl_site *site, const struct pl_probe_env *env)
{
	return site->preemptible && !pl_site_holds_cpu(site, &env->preemption);
}

/*
 * A probe on a fork or an exec must run after the hook that marks the new task. That hook is on the raw tracepoint,
 * which runs after perf's if another tool attached to perf's first. Such a run therefore also gets the hook's twin, a
 * copy on perf's tracepoint (bpf/runtime/tasks.h).
 */
static bool is_on_fork_or_exec(const struct pl_site *site, const struct pl_probe_env *env)
{
	return !g_strcmp0(site->tracepoint, "task:task_newtask") ||
	       !g_strcmp0(site->tracepoint, "sched:sched_process_exec");
}

static bool awaits_returns(const struct pl_site *site, const struct pl_probe_env *env)
{
	return pl_site_is_user_return(site);
}

static bool watches_loops(const struct pl_site *site, const struct pl_probe_env *env)
{
	return site->call.has_loops;
}

static u32 call_records(const struct pl_script_set *set, const struct pl_programs *programs)
{
	if (set->codegen->times_calls || any_site(programs, awaits_returns))
		return MAX_OPEN_CALLS;
	return any_site(programs, watches_loops) ? MAX_LOOPING_CALLS : 0;
}

static bool any_script_inherits(const struct pl_script_set *set)
{
	for (guint i = 0; i < set->instances->len; i++)
		if (!((struct pl_instance *)set->instances->pdata[i])->options.roots_only)
			return true;
	return false;
}

static void describe_target(const struct pl_script_set *set, struct pl_runtime_config *config)
{
	const struct pl_target *target = &set->config->target;

	config->all_tasks = target->kind == PL_TARGET_ALL;
	config->inverted_flags = config->all_tasks ? PL_TASK_TARGET : 0;
	config->roots_are_threads = target->kind == PL_TARGET_THREADS;
	config->inherit = !config->roots_are_threads && any_script_inherits(set);
	config->in_namespace = pl_proc_in_pid_namespace();
	config->narrow_cpus = target->cpus != NULL;
	for (guint i = 0; target->cpus && i < target->cpus->len; i++) {
		int cpu = g_array_index(target->cpus, int, i);

		config->cpus[cpu / 8] |= 1 << (cpu % 8);
	}
}

bool pl_runtime_set_up(const struct pl_script_set *set, const struct pl_programs *programs, GError **error)
{
	struct pl_codegen *codegen = set->codegen;
	const struct pl_probe_env *env = set->env;
	struct pl_runtime_config config = {
		.has_spare_rings = pl_codegen_uses_rings(codegen) && any_site(programs, can_be_preempted),
	};
	const struct pl_runtime_sizes sizes = {
		.roots = env->pids->len,
		.stacks = codegen->stacks ? PL_MAX_STACK_IDS : 0,
		.copies_stacks = codegen->copies_stacks,
		.has_memo = codegen->has_copied_ids,
		.calls = call_records(set, programs),
		.early_rings = set->early_rings,
		.counted_functions = set->config->counts_calls ? codegen->catalog->events->len : 0,
	};
	bool needs_twins = env->avoids_raw_tracepoints || any_site(programs, is_on_fork_or_exec);
	int signal_kfunc = btf__find_by_name_kind(env->kernel_btf, "bpf_send_signal_task", BTF_KIND_FUNC);

	describe_target(set, &config);
	if (!size_rings(set, &config, error) || !pl_cpus_slot_count(&codegen->cpu_slots, error))
		return false;
	if (config.all_tasks)
		codegen->preempt_count = pl_preempt_count_find(env->kernel_btf);
	codegen->signal_kfunc = MAX(signal_kfunc, 0);
	codegen->runtime = pl_runtime_new(&config, &sizes, env->kernel_btf, needs_twins ? env->tracefs : NULL, error);
	return codegen->runtime != NULL;
}
