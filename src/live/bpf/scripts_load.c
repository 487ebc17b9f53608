/* Turns a session's sites into kernel programs. */
#include <bpf/btf.h>

#include "base/fd.h"
#include "kernel/cpus.h"
#include "kernel/procfs.h"
#include "live/bpf/map_terms.h"
#include "object/object.h"
#include "bpf/program.h"

#define MIB (1024 * 1024)
#define DEFAULT_RING (16 * MIB)
#define ALL_DEFAULT_RINGS (256 * MIB)
#define SMALLEST_DEFAULT_RING MIB
#define LARGEST_RING (256 * MIB)
#define MAX_STACKS 32768

static bool size_rings(const struct pl_scripts *scripts, struct pl_runtime_config *config, GError **error)
{
	g_autoptr(GArray) present = pl_cpus_present(error);
	u64 size = DEFAULT_RING;

	if (!present)
		return false;
	config->ring_count = pl_cpus_limit(present);
	while (size > SMALLEST_DEFAULT_RING && size * config->ring_count > ALL_DEFAULT_RINGS)
		size /= 2;
	size = scripts->codegen.channels->len ? scripts->config->ring_size ?: size : (u64)sysconf(_SC_PAGESIZE);
	config->ring_size = size;
	return size <= LARGEST_RING ||
	       pl_fail(error, PL_ERROR_USAGE, "-m is too large: a script's buffer has at most %d MiB for each CPU",
		       LARGEST_RING / MIB);
}

/* The verifier allows neither sleep nor a tail call while preemption is off. */
static bool can_hold_cpu(const struct pl_scripts *scripts, const struct pl_site *site)
{
	const struct pl_script *script = site->probe->script;

	return scripts->env.preemption.disable_kfunc && !(site->load_flags & BPF_F_SLEEPABLE) &&
	       !(script && pl_object_calls_helper(script->object, BPF_FUNC_tail_call));
}

/* A writer that is preempted in mid-record would hold up its ring. Returns whether that can still happen. */
static bool protect_writers(const struct pl_scripts *scripts)
{
	bool any_exposed = false;

	for (guint i = 0; i < scripts->sites->len; i++) {
		struct pl_site *site = ((struct pl_live_site *)scripts->sites->pdata[i])->wrapped.site;

		site->holds_cpu = site->preemptible && can_hold_cpu(scripts, site);
		any_exposed |= site->preemptible && !site->holds_cpu;
	}
	return any_exposed && scripts->codegen.channels->len;
}

/*
 * A probe on a fork or an exec must run after the hook that marks the new task. That hook is on the raw tracepoint,
 * which runs after perf's if another tool attached to perf's first. Such a run therefore also gets the hook's twin, a
 * copy on perf's tracepoint (bpf/runtime/tasks.h).
 */
static bool probes_forks_or_execs(const struct pl_scripts *scripts)
{
	for (guint i = 0; i < scripts->sites->len; i++) {
		const char *name = ((struct pl_live_site *)scripts->sites->pdata[i])->wrapped.site->name;

		if (!strcmp(name, "tracepoint:task:task_newtask") ||
		    !strcmp(name, "tracepoint:sched:sched_process_exec"))
			return true;
	}
	return false;
}

static bool load_runtime(struct pl_scripts *scripts, GError **error)
{
	const struct pl_target *target = &scripts->config->target;
	struct pl_runtime_config config = {
		.has_spare_rings = protect_writers(scripts),
		.all_tasks = target->kind == PL_TARGET_ALL,
		.roots_are_threads = target->kind == PL_TARGET_THREADS,
		.in_namespace = pl_proc_in_pid_namespace(),
		.narrow_cpus = !!target->cpus,
	};
	struct pl_runtime_sizes sizes = { scripts->env.pids->len, scripts->codegen.stacks ? MAX_STACKS : 0 };
	bool needs_twins = scripts->env.avoids_raw_tracepoints || probes_forks_or_execs(scripts);
	struct pl_tracefs *tracefs = needs_twins ? scripts->env.tracefs : NULL;
	int signal_kfunc = btf__find_by_name_kind(scripts->kernel_btf, "bpf_send_signal_task", BTF_KIND_FUNC);

	for (guint i = 0; target->cpus && i < target->cpus->len; i++)
		config.cpus[g_array_index(target->cpus, int, i) / 8] |= 1 << g_array_index(target->cpus, int, i) % 8;
	for (guint i = 0; !config.roots_are_threads && i < scripts->sources->len; i++)
		config.inherit |=
			!((struct pl_source_script *)scripts->sources->pdata[i])->instance->options.roots_only;
	scripts->codegen.signal_kfunc = MAX(signal_kfunc, 0);
	return size_rings(scripts, &config, error) &&
	       (scripts->codegen.runtime = pl_runtime_new(&config, &sizes, scripts->kernel_btf, tracefs, error));
}

static bool list_sites(struct pl_scripts *scripts, const struct pl_source_script *source, GError **error)
{
	for (guint i = 0; i < source->probes->len; i++) {
		struct pl_probe *probe = source->probes->pdata[i];

		if (!probe->sites->len)
			return pl_fail(error, PL_ERROR_USAGE,
				       "%s holds a sample filter, which needs samples: record -e cpu-clock --filter %s",
				       probe->script_path, probe->script_path);
		for (guint j = 0; j < probe->sites->len; j++) {
			struct pl_live_site site = { .wrapped = { source->instance, probe->sites->pdata[j],
								  .selected = source->selected },
						     .ops = g_hash_table_lookup(scripts->kinds, probe) };

			g_ptr_array_add(scripts->sites, g_memdup2(&site, sizeof(site)));
		}
	}
	return true;
}

const char *pl_scripts_licence_of(const struct pl_scripts *scripts, const struct pl_site *site)
{
	return (site->probe->script ?: scripts->codegen.runtime->script)->licence;
}

static bool load_site(const struct pl_scripts *scripts, const struct pl_live_site *live, GError **error)
{
	struct pl_site *site = live->wrapped.site;
	const struct pl_program program = { .name = site->name,
					    .licence = pl_scripts_licence_of(scripts, site),
					    .type = site->type,
					    .attach_type = site->attach_type,
					    .attach_btf_id = site->attach_btf_id,
					    .attach_btf_fd = site->attach_btf_fd,
					    .flags = site->load_flags,
					    .verbose = scripts->config->verbose };

	site->program_fd = pl_program_load(&program, live->code->entry, error);
	return site->program_fd >= 0;
}

static const struct pl_live_site *substitute_of(const struct pl_scripts *scripts, const struct pl_site *site)
{
	for (guint i = 0; site->substitute && i < scripts->sites->len; i++)
		if (((struct pl_live_site *)scripts->sites->pdata[i])->wrapped.site == site->substitute)
			return scripts->sites->pdata[i];
	return NULL;
}

bool pl_scripts_load_substitute(const struct pl_scripts *scripts, struct pl_site *site, GError *refusal, GError **error)
{
	const struct pl_live_site *substitute = substitute_of(scripts, site);
	g_autoptr(GError) first = refusal, second = NULL;

	pl_close(&site->program_fd);
	if (substitute && load_site(scripts, substitute, &second))
		return true;
	/* What is wrong with the script says more than what the kernel lacks. */
	if (second && first->code != PL_ERROR_SCRIPT)
		g_propagate_error(error, g_steal_pointer(&second));
	else
		g_propagate_error(error, g_steal_pointer(&first));
	return false;
}

static bool load_sites(const struct pl_scripts *scripts, GError **error)
{
	for (guint i = 0; i < scripts->sites->len; i++) {
		const struct pl_live_site *live = scripts->sites->pdata[i];
		struct pl_site *site = live->wrapped.site;
		GError *refusal = NULL;

		/* A sample filter is needed even by a run that ends at once. */
		if (pl_live_interrupted(scripts->config) && site->type != BPF_PROG_TYPE_PERF_EVENT)
			continue;
		if (site->syscall || site->is_substitute)
			continue;
		if (site->only_faults_in)
			load_site(scripts, live, NULL);
		else if (!load_site(scripts, live, &refusal) &&
			 !pl_scripts_load_substitute(scripts, site, refusal, error))
			return false;
	}
	return true;
}

/* All code is generated first, because it decides how many counters there are. */
static bool load_programs(struct pl_scripts *scripts, GError **error)
{
	for (guint i = 0; i < scripts->sites->len; i++) {
		struct pl_live_site *live = scripts->sites->pdata[i];

		if (!live->wrapped.site->syscall && !(live->code = pl_wrap_site(&live->wrapped, error)))
			return false;
	}
	if (!pl_dispatchers_generate(scripts, error) || !pl_counters_create(&scripts->codegen.counters, error) ||
	    !load_sites(scripts, error))
		return false;
	return pl_live_interrupted(scripts->config) || pl_dispatchers_load(scripts, error);
}

bool pl_scripts_load(struct pl_scripts *scripts, GError **error)
{
	if (!pl_scripts_check_params(scripts, error))
		return false;
	if (!scripts->sources->len)
		return true;
	if (scripts->config->show_printk && !pl_scripts_add_printk(scripts, error))
		return false;
	for (guint i = 0; i < scripts->sources->len; i++) {
		struct pl_source_script *source = scripts->sources->pdata[i];

		if ((!source->is_loaded && !pl_scripts_prepare_source(scripts, source, error)) ||
		    !pl_map_terms_bind_channels(scripts, source, error) || !list_sites(scripts, source, error))
			return false;
	}
	return load_runtime(scripts, error) && load_programs(scripts, error);
}
