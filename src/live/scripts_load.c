/* Turns a session's sites into kernel programs, and attaches them. */
#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "kernel/cpus.h"
#include "kernel/procfs.h"
#include "kernel/rights.h"
#include "kernel/warm_up.h"
#include "live/map_terms.h"
#include "script/program.h"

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

static bool load_runtime(struct pl_scripts *scripts, GError **error)
{
	const struct pl_target *target = &scripts->config->target;
	struct pl_runtime_config config = {
		.all_tasks = target->kind == PL_TARGET_ALL,
		.roots_are_threads = target->kind == PL_TARGET_THREADS,
		.in_namespace = pl_proc_in_pid_namespace(),
		.narrow_cpus = !!target->cpus,
	};
	struct pl_runtime_sizes sizes = { scripts->env.pids->len, scripts->codegen.stacks ? MAX_STACKS : 0 };
	int signal_kfunc = btf__find_by_name_kind(scripts->kernel_btf, "bpf_send_signal_task", BTF_KIND_FUNC);

	for (guint i = 0; target->cpus && i < target->cpus->len; i++)
		config.cpus[g_array_index(target->cpus, int, i) / 8] |= 1 << g_array_index(target->cpus, int, i) % 8;
	for (guint i = 0; !config.roots_are_threads && i < scripts->sources->len; i++)
		config.inherit |= !((struct pl_source_script *)scripts->sources->pdata[i])->unit->options.roots_only;
	scripts->codegen.signal_kfunc = MAX(signal_kfunc, 0);
	return size_rings(scripts, &config, error) &&
	       (scripts->codegen.runtime = pl_runtime_new(&config, &sizes, scripts->kernel_btf, error));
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
			struct pl_live_site site = { .wrapped = { source->unit, probe->sites->pdata[j],
								  .selected = source->selected },
						     .ops = g_hash_table_lookup(scripts->kinds, probe) };

			g_ptr_array_add(scripts->sites, g_memdup2(&site, sizeof(site)));
		}
	}
	return true;
}

/* A program that is generated, and waits to be loaded into *@fd. */
struct pending {
	struct pl_wrapped *wrapped;
	struct pl_program program;
	int *fd;
};

static void clear_pending(void *data)
{
	pl_wrapped_free(((struct pending *)data)->wrapped);
}

static const char *licence_of(const struct pl_scripts *scripts, const struct pl_site *site)
{
	return (site->probe->script ?: scripts->codegen.runtime->script)->licence;
}

static bool generate_site(const struct pl_scripts *scripts, struct pl_live_site *live, GArray *programs, GError **error)
{
	struct pl_site *site = live->wrapped.site;
	struct pending pending = {
		pl_wrap_site(&live->wrapped, error),
		{ site->name, licence_of(scripts, site), site->type, site->attach_type, site->attach_btf_id,
		  site->attach_btf_fd, site->load_flags, scripts->config->verbose },
		&site->program_fd,
	};

	if (pending.wrapped)
		g_array_append_val(programs, pending);
	return pending.wrapped;
}

/* At exit the order is reversed, so that the probes nest. */
static bool generate_dispatcher(struct pl_scripts *scripts, bool at_exit, GArray *programs, GError **error)
{
	g_autoptr(GPtrArray) sites = g_ptr_array_new();
	struct pending pending = { .fd = &scripts->dispatchers[at_exit].program };

	for (guint i = 0; i < scripts->sites->len; i++) {
		struct pl_live_site *live = scripts->sites->pdata[at_exit ? scripts->sites->len - 1 - i : i];
		const struct pl_site *site = live->wrapped.site;

		if (!site->syscall || site->at_exit != at_exit)
			continue;
		g_ptr_array_add(sites, &live->wrapped);
		pending.program.name = sites->len == 1 ? site->name : "a system call probe";
		/* The kernel must still hear of a licence that keeps a script from its helpers. */
		if (sites->len == 1 || !strstr(licence_of(scripts, site), "GPL"))
			pending.program.licence = licence_of(scripts, site);
	}
	if (!sites->len)
		return true;
	pending.program.type = BPF_PROG_TYPE_TRACING;
	pending.program.attach_type = BPF_TRACE_RAW_TP;
	pending.program.attach_btf_id =
		pl_runtime_tracepoint_id(scripts->codegen.runtime, at_exit ? "sys_exit" : "sys_enter");
	pending.program.verbose = scripts->config->verbose;
	if (!(pending.wrapped = pl_wrap_syscalls(sites, at_exit, error)))
		return false;
	g_array_append_val(programs, pending);
	return true;
}

static bool load_programs(struct pl_scripts *scripts, GError **error)
{
	g_autoptr(GArray) programs = g_array_new(false, false, sizeof(struct pending));

	g_array_set_clear_func(programs, clear_pending);
	for (guint i = 0; i < scripts->sites->len; i++) {
		struct pl_live_site *live = scripts->sites->pdata[i];

		if (!live->wrapped.site->syscall && !generate_site(scripts, live, programs, error))
			return false;
	}
	if (!generate_dispatcher(scripts, false, programs, error) ||
	    !generate_dispatcher(scripts, true, programs, error) ||
	    !pl_tallies_create(&scripts->codegen.tallies, error))
		return false;
	for (guint i = 0; i < programs->len; i++) {
		const struct pending *pending = &g_array_index(programs, struct pending, i);

		/* A sample filter is needed even by a run that ends at once. */
		if (pl_live_interrupted(scripts->config) && pending->program.type != BPF_PROG_TYPE_PERF_EVENT)
			continue;
		if ((*pending->fd = pl_program_load(&pending->program, pending->wrapped->entry, error)) < 0)
			return false;
	}
	return true;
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

static bool mark_target(struct pl_scripts *scripts, pid_t command, GError **error)
{
	const GArray *ids = scripts->env.pids;

	if (scripts->config->target.kind == PL_TARGET_COMMAND)
		return pl_runtime_mark_tasks(scripts->codegen.runtime, &command, 1, PL_TASK_PENDING, error);
	return pl_runtime_mark_tasks(scripts->codegen.runtime, (const pid_t *)(void *)ids->data, ids->len,
				     PL_TASK_NAMED, error);
}

static bool attach_sites(struct pl_scripts *scripts, GError **error)
{
	for (guint i = 0; i < scripts->sites->len && !pl_live_interrupted(scripts->config); i++) {
		const struct pl_live_site *live = scripts->sites->pdata[i];
		struct pl_site *site = live->wrapped.site;

		if (!site->syscall && !site->timer_ns && !site->unattached &&
		    !live->ops->attach(&scripts->env, site, error))
			return false;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(scripts->dispatchers); i++) {
		struct pl_dispatcher *dispatcher = &scripts->dispatchers[i];

		if (dispatcher->program >= 0 &&
		    (dispatcher->link = bpf_raw_tracepoint_open(NULL, dispatcher->program)) < 0)
			return pl_fail_kernel(error, errno, "cannot attach to the system calls");
	}
	return true;
}

bool pl_scripts_attach(struct pl_scripts *scripts, pid_t command, pl_open_counter_fn open_counter, void *data,
		       GError **error)
{
	if (!scripts->codegen.runtime)
		return true;
	scripts->env.command = command;
	for (guint i = 0; i < scripts->sources->len && !pl_live_interrupted(scripts->config); i++) {
		const struct pl_source_script *source = scripts->sources->pdata[i];

		if (source->unit->script && (!pl_map_terms_bind_counters(scripts, source, open_counter, data, error) ||
					     !pl_script_link_tail_calls(source->unit->script, error)))
			return false;
	}
	if (!mark_target(scripts, command, error) || !attach_sites(scripts, error))
		return false;
	g_clear_pointer(&scripts->warm_up, pl_warm_up_end);
	g_datalist_clear(&scripts->env.shared);
	g_clear_pointer(&scripts->kernel_btf, btf__free);
	scripts->env.kernel_btf = scripts->codegen.runtime->kernel_btf = NULL;
	return pl_scripts_open_rounds(scripts, error);
}
