/* Takes in a session's scripts: compiles each, sets its parameters, finds its sites, and declares its events. */
#include <bpf/btf.h>
#include <errno.h>

#include "base/embedded.h"
#include "base/fd.h"
#include "kernel/rights.h"
#include "bpf/warm_up.h"
#include "kernel/tracefs.h"
#include "live/perf/event_attr.h"
#include "live/bpf/map_dump.h"
#include "live/bpf/map_terms.h"
#include "probe/kinds.h"
#include "probe/tracepoint.h"
#include "compile/compile.h"
#include "compile/kernel_types.h"
#include "object/params.h"
#include "spec/filter.h"

static void free_source(void *data)
{
	struct pl_source_script *source = data;

	g_ptr_array_unref(source->probes);
	g_clear_pointer(&source->instance->script, pl_script_free);
	pl_instance_free(source->instance);
	g_free(source->selected);
	g_free(source);
}

static void free_site(void *data)
{
	struct pl_live_site *live = data;

	g_clear_pointer(&live->code, pl_wrapped_free);
	g_free(live);
}

struct pl_scripts *pl_scripts_new(const struct pl_live_config *config, struct pl_catalog *catalog,
				  struct pl_notes *notes)
{
	struct pl_scripts *scripts = g_new(struct pl_scripts, 1);

	*scripts = (struct pl_scripts){
		.config = config,
		.notes = notes,
		.env = {
			.preemption.trial_link = -1,
			.tracefs = pl_tracefs_new(),
			.types = catalog->types,
			.notes = notes,
			.pids = config->target.ids ? g_array_ref(config->target.ids) : g_array_new(false, false, sizeof(pid_t)),
			.all_tasks = config->target.kind == PL_TARGET_ALL,
			.stop = config->requests ? &config->requests->stop : NULL,
		},
		.keep_all = pl_asm_new("keep"),
		.sources = g_ptr_array_new_with_free_func(free_source),
		.channels = g_array_new(false, false, sizeof(struct pl_named_channel)),
		.kinds = g_hash_table_new(NULL, NULL),
		.sites = g_ptr_array_new_with_free_func(free_site),
		.dumps = g_ptr_array_new_with_free_func((GDestroyNotify)pl_map_dump_free),
		.map_counters = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
		.dispatchers = { { .program = -1, .link = -1 }, { .program = -1, .link = -1 } },
		.timers = g_array_new(false, false, sizeof(struct pl_timer_use)),
		.wake_fd = -1,
	};
	pl_asm_return(scripts->keep_all, 1);
	pl_codegen_init(&scripts->codegen, catalog);
	scripts->codegen.preemption = &scripts->env.preemption;
	scripts->codegen.measure = config->stats;
	scripts->codegen.allow_unsafe = config->allow_unsafe;
	pl_synthetic_init(&scripts->made, catalog);
	return scripts;
}

void pl_scripts_free(struct pl_scripts *scripts)
{
	g_clear_pointer(&scripts->warm_up, pl_warm_up_end);
	pl_preemption_end_trial(&scripts->env.preemption);
	pl_scripts_close_rounds(scripts);
	for (size_t i = 0; i < G_N_ELEMENTS(scripts->dispatchers); i++)
		pl_dispatcher_clear(&scripts->dispatchers[i]);
	g_ptr_array_unref(scripts->sites);
	g_ptr_array_unref(scripts->dumps);
	g_ptr_array_unref(scripts->sources);
	g_ptr_array_unref(scripts->map_counters);
	g_array_unref(scripts->channels);
	g_hash_table_unref(scripts->kinds);
	pl_codegen_clear(&scripts->codegen);
	pl_asm_free(scripts->keep_all);
	g_datalist_clear(&scripts->env.shared);
	g_array_unref((GArray *)scripts->env.pids);
	pl_tracefs_free(scripts->env.tracefs);
	btf__free(scripts->kernel_btf);
	g_free(scripts);
}

static void choose_hooks(struct pl_probe_env *env)
{
	g_autoptr(GError) why = NULL;
	u32 id;

	pl_preemption_find(&env->preemption, env->kernel_btf);
	if (!env->preemption.in_tracepoints)
		return;
	env->avoids_raw_tracepoints = pl_tracefs_id(env->tracefs, "raw_syscalls", "sys_enter", &id, &why);
	if (why)
		pl_note(env->notes,
			"this kernel preempts probes, and the hooks that then miss nothing are out of reach; what is missed counts as lost\n%s",
			why->message);
}

static bool need_kernel(struct pl_scripts *scripts, GError **error)
{
	if (scripts->kernel_btf)
		return true;
	if (!pl_rights_check_bpf(error))
		return false;
	scripts->warm_up = scripts->warm_up ?: pl_warm_up_tracepoints();
	scripts->env.kernel_btf = scripts->kernel_btf = pl_kernel_types_read(error);
	if (scripts->kernel_btf)
		choose_hooks(&scripts->env);
	return scripts->kernel_btf;
}

static bool read_options(const struct pl_scripts *scripts, const struct pl_event_spec *spec,
			 const struct pl_filter *filter, struct pl_channel_options *options, GError **error)
{
	const struct pl_term *inherit = spec->options[PL_OPTION_INHERIT];
	struct perf_event_attr attr = { 0 };

	if (!pl_event_attr_set_stacks(spec, scripts->config, &attr, error))
		return false;
	*options = (struct pl_channel_options){ .user_stack_size = MIN(attr.sample_stack_user, PL_MAX_USER_STACK),
						.filter = filter };
	if (attr.sample_type & PERF_SAMPLE_CALLCHAIN)
		options->max_frames = attr.sample_max_stack ?: PL_MAX_FRAMES;
	if (options->max_frames > PL_MAX_FRAMES)
		return pl_fail_span(error, spec->options[PL_OPTION_MAX_STACK]->value_span,
				    "max-stack must be at most %d here", PL_MAX_FRAMES);
	if (attr.sample_stack_user > PL_MAX_USER_STACK)
		pl_note(scripts->notes, "a script's events copy at most %d bytes of the user stack", PL_MAX_USER_STACK);
	options->roots_only =
		!scripts->env.all_tasks && (inherit ? !inherit->number : scripts->config->target.no_inherit);
	return true;
}

static struct pl_source_script *add_source(struct pl_scripts *scripts, struct pl_script *script,
					   const struct pl_event_spec *spec, const struct pl_channel_options *options)
{
	struct pl_source_script *source = g_new(struct pl_source_script, 1);

	*source = (struct pl_source_script){
		.instance = pl_instance_new(&scripts->codegen, script, options),
		.spec = spec,
		.probes = script ? g_ptr_array_ref(script->probes)
				 : g_ptr_array_new_with_free_func((GDestroyNotify)pl_probe_free),
	};
	g_ptr_array_add(scripts->sources, source);
	return source;
}

static struct pl_script *compile(const struct pl_live_config *config, const struct pl_event_spec *spec,
				 struct pl_tracefs *tracefs, struct pl_notes *notes, GError **error)
{
	const struct pl_compile_options options = { config->clang_path, config->clang_opts, tracefs, notes };
	g_autoptr(GBytes) elf = pl_script_compile(spec->name, &options, error);

	return elf ? pl_script_open(spec->name, elf, error) : NULL;
}

char *pl_scripts_describe(const struct pl_live_config *config, const struct pl_event_spec *spec, struct pl_notes *notes,
			  GError **error)
{
	g_autoptr(pl_script) script = compile(config, spec, NULL, notes, error);

	return script ? pl_params_describe(script) : NULL;
}

/* A script's own terms win over --param, which goes to every script that has the name. */
static bool set_params(const struct pl_scripts *scripts, const struct pl_source_script *source, GError **error)
{
	const GPtrArray *params = scripts->config->params, *terms = source->spec->terms;
	struct pl_script *script = source->instance->script;

	for (guint i = 0; params && i < params->len; i++) {
		g_auto(GStrv) parts = g_strsplit(params->pdata[i], "=", 2);

		if (!parts[0] || !parts[1])
			return pl_fail(error, PL_ERROR_USAGE, "--param takes NAME=VALUE, not '%s'",
				       (char *)params->pdata[i]);
		if (pl_param_exists(script, parts[0]) && !pl_script_set_param(script, parts[0], parts[1], error))
			return false;
	}
	for (guint i = 0; terms && i < terms->len; i++) {
		const struct pl_term *term = terms->pdata[i];
		g_autoptr(GError) why = NULL;

		if (!pl_script_set_param(script, term->key, term->value ?: "1", &why))
			return pl_fail_span(error,
					    pl_param_exists(script, term->key) && term->value ? term->value_span
											      : term->key_span,
					    "%s", why->message);
	}
	return true;
}

bool pl_scripts_check_params(const struct pl_scripts *scripts, GError **error)
{
	for (guint i = 0; scripts->config->params && i < scripts->config->params->len; i++) {
		const char *param = scripts->config->params->pdata[i];
		g_autofree char *name = g_strndup(param, strcspn(param, "="));
		struct pl_script *owner = NULL;

		for (guint j = 0; j < scripts->sources->len && !(owner && pl_param_exists(owner, name)); j++) {
			const struct pl_source_script *source = scripts->sources->pdata[j];

			owner = source->spec && source->instance->script ? source->instance->script : owner;
		}
		if (!owner)
			return pl_fail(error, PL_ERROR_USAGE, "--param %s is for a script, and there is none", param);
		if (!pl_param_exists(owner, name))
			return pl_param_fail_unknown(owner, name, error);
	}
	return true;
}

static bool declare_hits(const struct pl_source_script *source, GError **error)
{
	for (guint i = 0; i < source->probes->len; i++) {
		const GPtrArray *sites = ((struct pl_probe *)source->probes->pdata[i])->sites;

		for (guint j = 0; j < sites->len; j++)
			if (!pl_instance_declare_hits(source->instance, sites->pdata[j], error))
				return false;
	}
	return true;
}

static bool declare_dumps(struct pl_scripts *scripts, const struct pl_source_script *source, GError **error)
{
	for (guint i = 0; source->spec && i < source->instance->tables->len; i++) {
		const struct pl_table *table = source->instance->tables->pdata[i];
		bool is_shown = table->is_declared && !(table->kind == PL_MAP_KIND_HASH && table->name[0] == '_');
		bool is_constant =
			table->map->is_global_data && !strstr(table->name, ".bss") && !strstr(table->name, ".data");
		g_autoptr(GError) why = NULL;

		if (!is_shown && (!scripts->config->map_dump || is_constant))
			continue;

		struct pl_map_dump *dump = pl_map_dump_new(source->instance, table, &why);

		if (dump && scripts->config->interval_ns && scripts->env.preemption.is_on)
			pl_map_dump_use_iterator(dump, scripts->kernel_btf);
		if (dump)
			g_ptr_array_add(scripts->dumps, dump);
		else if (is_shown)
			return pl_fail(error, PL_ERROR_SCRIPT,
				       "%s; start its name with _ to keep it from being printed", why->message);
		else
			pl_note(scripts->notes, "--map-dump leaves out '%s': %s", table->name, why->message);
	}
	return true;
}

bool pl_scripts_prepare_source(struct pl_scripts *scripts, struct pl_source_script *source, GError **error)
{
	struct pl_script *script = source->instance->script;

	source->is_loaded = true;
	if ((source->spec && !set_params(scripts, source, error)) || !pl_params_expand_targets(script, error))
		return false;
	for (guint i = 0; i < script->probes->len; i++) {
		struct pl_probe *probe = script->probes->pdata[i];
		const struct pl_probe_ops *ops = pl_probe_kind(probe, error);

		if (!ops || !ops->resolve(&scripts->env, probe, error))
			return false;
		g_hash_table_insert(scripts->kinds, probe, (void *)ops);
	}
	return pl_script_load(script, error) && pl_instance_declare(source->instance, source->role, error) &&
	       declare_hits(source, error) && pl_map_terms_apply(source, error) &&
	       declare_dumps(scripts, source, error);
}

static struct pl_source_script *find_source(const struct pl_scripts *scripts, const char *path)
{
	g_autofree char *wanted = g_canonicalize_filename(path, NULL);

	for (guint i = 0; i < scripts->sources->len; i++) {
		struct pl_source_script *source = scripts->sources->pdata[i];
		g_autofree char *own = source->spec && source->instance->script
					       ? g_canonicalize_filename(source->spec->name, NULL)
					       : NULL;

		if (!g_strcmp0(own, wanted))
			return source;
	}
	return NULL;
}

static struct pl_source_script *add_compiled(struct pl_scripts *scripts, const struct pl_event_spec *spec,
					     const struct pl_channel_options *options, GError **error)
{
	struct pl_script *script = need_kernel(scripts, error)
					   ? compile(scripts->config, spec, scripts->env.tracefs, scripts->notes, error)
					   : NULL;

	return script ? add_source(scripts, script, spec, options) : NULL;
}

static bool add_script(struct pl_scripts *scripts, const struct pl_event_spec *spec,
		       const struct pl_channel_options *options, GError **error)
{
	struct pl_source_script *source = find_source(scripts, spec->name);

	if (source && !source->is_loaded) {
		if (!set_params(scripts, source, error))
			return false;
		source->spec = spec;
		source->instance->options = *options;
	} else {
		source = add_compiled(scripts, spec, options, error);
	}
	return source && pl_scripts_prepare_source(scripts, source, error);
}

/* The kernel's own filter is the return value, which would hide a dropped hit from every other tool. */
static bool add_tracepoints(struct pl_scripts *scripts, const struct pl_event_spec *spec,
			    const struct pl_channel_options *options, GError **error)
{
	const struct pl_term *sampled = spec->options[PL_OPTION_PERIOD] ?: spec->options[PL_OPTION_FREQ];
	struct pl_source_script *source = add_source(scripts, NULL, spec, options);
	struct pl_probe *probe = pl_probe_new(spec->label, spec->label);

	source->is_loaded = true;
	probe->body = scripts->keep_all;
	g_ptr_array_add(source->probes, probe);
	g_hash_table_insert(scripts->kinds, probe, (void *)&pl_probe_tracepoint);
	if (sampled && !(sampled == spec->options[PL_OPTION_PERIOD] && sampled->number == 1))
		return pl_fail_span(
			error, sampled->key_span,
			"a filtered tracepoint records every hit that passes, so it takes no period or frequency");
	return need_kernel(scripts, error) &&
	       pl_tracepoint_add_recorded(&scripts->env, probe, spec->system, spec->name, options->filter->scripts->len,
					  error) &&
	       declare_hits(source, error);
}

bool pl_scripts_takes(const struct pl_event_spec *spec, const struct pl_filter *filter)
{
	return spec->kind == PL_EVENT_SCRIPT || spec->kind == PL_EVENT_BPF_OUTPUT ||
	       (spec->kind == PL_EVENT_TRACEPOINT && filter);
}

bool pl_scripts_add(struct pl_scripts *scripts, const struct pl_event_spec *spec, const struct pl_filter *filter,
		    GError **error)
{
	struct pl_channel_options options;

	if (!read_options(scripts, spec, filter, &options, error))
		return false;
	if (spec->kind == PL_EVENT_SCRIPT)
		return add_script(scripts, spec, &options, error);
	if (spec->kind == PL_EVENT_TRACEPOINT)
		return add_tracepoints(scripts, spec, &options, error);

	struct pl_named_channel named = { spec, pl_channel_new(&scripts->codegen, spec->label, PL_ROLE_PLAIN, NULL,
							       &options, error) };

	g_array_append_val(scripts->channels, named);
	return named.channel;
}

const GPtrArray *pl_scripts_add_filter(struct pl_scripts *scripts, const struct pl_event_spec *spec, GError **error)
{
	struct pl_source_script *source = find_source(scripts, spec->name);
	struct pl_channel_options options;

	if (source && (spec->terms->len || spec->map_terms->len) && strcmp(spec->label, source->spec->label) != 0) {
		pl_fail_span(error, spec->span, "this script is already loaded as %s; give all its terms there",
			     source->spec->label);
		return NULL;
	}
	if (!source && read_options(scripts, spec, NULL, &options, error))
		source = add_compiled(scripts, spec, &options, error);
	return source ? source->probes : NULL;
}

struct pl_site *pl_scripts_recorder(const struct pl_scripts *scripts, const struct pl_event *event)
{
	for (guint i = 0; i < scripts->sources->len; i++) {
		const struct pl_source_script *source = scripts->sources->pdata[i];
		const struct pl_channel *channel = g_hash_table_lookup(source->instance->hits, event->name);

		if (source->instance->script || !channel || channel->event != event)
			continue;

		const GPtrArray *sites = ((struct pl_probe *)source->probes->pdata[0])->sites;

		for (guint j = 0; j < sites->len; j++)
			if (!g_strcmp0(((struct pl_site *)sites->pdata[j])->hit_name, event->name))
				return sites->pdata[j];
	}
	return NULL;
}

static struct pl_source_script *add_embedded(struct pl_scripts *scripts, const char *file,
					     const struct pl_channel_options *options, GError **error)
{
	const struct pl_embedded *embedded = pl_embedded_find(file);
	g_autoptr(GBytes) elf = g_bytes_new_static(embedded->data, embedded->size);
	struct pl_script *script = need_kernel(scripts, error) ? pl_script_open(file, elf, error) : NULL;

	return script ? add_source(scripts, script, NULL, options) : NULL;
}

struct pl_script *pl_scripts_add_builtin(struct pl_scripts *scripts, const char *file, const char *system,
					 const u8 selected[PL_SYSCALL_SLOTS], GError **error)
{
	struct pl_channel_options options;
	struct pl_source_script *source = read_options(scripts, &(struct pl_event_spec){ 0 }, NULL, &options, error)
						  ? add_embedded(scripts, file, &options, error)
						  : NULL;

	if (!source)
		return NULL;
	source->role = PL_ROLE_TRACE;
	source->selected = g_memdup2(selected, PL_SYSCALL_SLOTS);
	g_free(source->instance->script->stem);
	source->instance->script->stem = g_strdup(system);
	g_ptr_array_insert(scripts->sources, 0, g_ptr_array_steal_index(scripts->sources, scripts->sources->len - 1));
	return source->instance->script;
}

/* The kernel does not say which program printed. A script's own calls run in a target, unless it opts out. */
bool pl_scripts_add_printk(struct pl_scripts *scripts, GError **error)
{
	struct pl_source_script *printk = add_embedded(scripts, "printk.o", &(struct pl_channel_options){ 0 }, error);
	GHashTableIter probes;
	struct pl_probe *probe;

	g_hash_table_iter_init(&probes, scripts->kinds);
	while (printk && g_hash_table_iter_next(&probes, (void **)&probe, NULL))
		((struct pl_probe *)printk->probes->pdata[0])->any_task |=
			probe->any_task || pl_probe_is(probe, "interval");
	return printk;
}
