#include "live/bpf/script_set.h"

#include "base/embedded.h"
#include "base/outfile.h"
#include "compile/compile.h"
#include "live/bpf/map_dump.h"
#include "live/bpf/map_terms.h"
#include "live/bpf/runtime_setup.h"
#include "live/bpf/script_params.h"
#include "live/perf/event_attr.h"
#include "object/early_map.h"
#include "object/params.h"
#include "probe/resolve.h"
#include "probe/syscall.h"
#include "probe/tracepoint.h"
#include "probe/user/user.h"
#include "spec/filter.h"
#include "spec/script_path.h"
#include "live/bpf/probe_events.h"
#include "live/bpf/hint_terms.h"
#include "live/bpf/printed_maps.h"
#include "live/bpf/program_terms.h"
#include "live/bpf/script_help.h"

void pl_script_set_init(struct pl_script_set *set, const struct pl_live_config *config, struct pl_codegen *codegen,
			struct pl_probe_env *env)
{
	*set = (struct pl_script_set){
		.config = config,
		.codegen = codegen,
		.env = env,
		.instances = g_ptr_array_new_with_free_func((GDestroyNotify)pl_instance_free),
		.outputs = g_array_new(false, false, sizeof(struct pl_named_channel)),
		.dumps = g_ptr_array_new_with_free_func((GDestroyNotify)pl_map_dump_free),
		.keep_all = pl_asm_new("keep"),
	};
	pl_asm_return(set->keep_all, 1);
}

void pl_script_set_clear(struct pl_script_set *set)
{
	g_ptr_array_unref(set->dumps);
	g_ptr_array_unref(set->instances);
	g_array_unref(set->outputs);
	pl_asm_free(set->keep_all);
	g_clear_pointer(&set->early_rings, pl_early_map_free);
}

static bool read_options(const struct pl_script_set *set, const struct pl_event_spec *spec,
			 const struct pl_filter *filter, struct pl_channel_options *options, GError **error)
{
	const struct pl_term *inherit = spec->options[PL_OPTION_INHERIT];
	struct perf_event_attr attr = { 0 };

	if (!pl_event_attr_set_stacks(spec, set->config, &attr, error))
		return false;
	*options = (struct pl_channel_options){ .user_stack_size = MIN(attr.sample_stack_user, PL_MAX_USER_STACK),
						.method = pl_stack_method_of(spec, set->config),
						.max_user_frames = attr.sample_max_stack,
						.filter = filter };
	if (attr.sample_type & PERF_SAMPLE_CALLCHAIN)
		options->max_frames = attr.sample_max_stack ?: PL_MAX_FRAMES;
	if (options->max_frames > PL_MAX_FRAMES)
		return pl_fail_span(error, spec->options[PL_OPTION_MAX_STACK]->value_span,
				    "max-stack must be at most %d here", PL_MAX_FRAMES);
	if (attr.sample_stack_user > PL_MAX_USER_STACK)
		pl_note(set->env->notes, "a script's events copy at most %d bytes of the user stack",
			PL_MAX_USER_STACK);
	if (!set->env->all_tasks)
		options->roots_only = inherit ? !inherit->number : set->config->target.no_inherit;
	return true;
}

static struct pl_script *compile(const struct pl_live_config *config, const struct pl_event_spec *spec,
				 struct pl_tracefs *tracefs, struct pl_notes *notes, GError **error)
{
	const GArray *pids = config->target.ids;
	const struct pl_compile_options options = { config->clang_path, config->clang_opts, tracefs, notes,
						    pids && pids->len ? g_array_index(pids, pid_t, 0) : 0 };
	g_autoptr(GBytes) elf = pl_script_compile(spec->name, &options, error);

	return elf ? pl_script_open(pl_script_title(spec->name), elf, error) : NULL;
}

char *pl_script_describe(const struct pl_live_config *config, const struct pl_event_spec *spec, struct pl_notes *notes,
			 GError **error)
{
	g_autoptr(pl_script) script = compile(config, spec, NULL, notes, error);

	return script ? pl_script_help(script) : NULL;
}

/* Everything that follows the compiling. The parameters come first, because a probe's target may name one. */
static bool prepare(struct pl_script_set *set, struct pl_instance *instance, GError **error)
{
	struct pl_script *script = instance->script;

	if (instance->spec && !pl_script_params_set(instance, set->config, error))
		return false;
	if (!pl_params_expand_targets(script, error))
		return false;
	script->map_terms = instance->spec ? instance->spec->map_terms : NULL;
	set->env->roots_only = instance->options.roots_only || set->config->target.kind == PL_TARGET_THREADS;
	if (!pl_probes_resolve(set->env, script, error) || !pl_script_load(script, error))
		return false;
	pl_probes_drop_absent(script);
	if (!pl_instance_declare(instance, error))
		return false;
	if (!pl_map_terms_apply(instance, set->env->notes, error) || !pl_printed_maps_add(set, instance, error))
		return false;
	return pl_hint_terms_check(instance, error);
}

/* The first instance of the user's script at @path, or NULL. */
static struct pl_instance *find_instance(const struct pl_script_set *set, const char *path)
{
	g_autofree char *wanted = g_canonicalize_filename(path, NULL);

	for (guint i = 0; i < set->instances->len; i++) {
		struct pl_instance *instance = set->instances->pdata[i];

		if (!instance->spec || !instance->script)
			continue;

		g_autofree char *own = g_canonicalize_filename(instance->spec->name, NULL);

		if (strcmp(own, wanted) == 0)
			return instance;
	}
	return NULL;
}

static struct pl_instance *add_compiled(struct pl_script_set *set, const struct pl_event_spec *spec,
					const struct pl_channel_options *options, GError **error)
{
	/* These two go on while clang runs. */
	if (!pl_probe_env_begin(set->env, error))
		return NULL;
	pl_runtime_begin_rings(set, spec->name);

	g_autoptr(pl_script) script = compile(set->config, spec, set->env->tracefs, set->env->notes, error);

	if (!script || !pl_program_terms_apply(script, spec, error) || !pl_probe_env_prepare(set->env, error))
		return NULL;

	struct pl_instance *instance = pl_instance_new(set->codegen, g_steal_pointer(&script), NULL, spec, options);

	g_ptr_array_add(set->instances, instance);
	return instance;
}

static bool add_script(struct pl_script_set *set, const struct pl_event_spec *spec,
		       const struct pl_channel_options *options, GError **error)
{
	struct pl_instance *instance = find_instance(set, spec->name);

	if (instance && !instance->is_declared) {
		/* An earlier --filter named the same file. The two share one instance, which gets the terms of both. */
		if (!pl_script_params_set(instance, set->config, error) ||
		    !pl_program_terms_apply(instance->script, spec, error))
			return false;
		instance->spec = spec;
		instance->options = *options;
	} else {
		instance = add_compiled(set, spec, options, error);
		if (!instance)
			return false;
	}
	return prepare(set, instance, error);
}

/* The kernel's own filter is the return value, which would hide a dropped hit from every other tool. */
static bool add_tracepoints(struct pl_script_set *set, const struct pl_event_spec *spec,
			    const struct pl_channel_options *options, GError **error)
{
	const struct pl_term *period = spec->options[PL_OPTION_PERIOD];
	const struct pl_term *sampled = period ?: spec->options[PL_OPTION_FREQ];
	bool takes_every_hit = period && period->number == 1;

	if (sampled && !takes_every_hit)
		return pl_fail_span(
			error, sampled->key_span,
			"a filtered tracepoint records every hit that passes, so it takes no period or frequency");
	if (!pl_probe_env_prepare(set->env, error))
		return false;

	struct pl_instance *instance = pl_instance_new(set->codegen, NULL, NULL, spec, options);
	struct pl_probe *probe = pl_probe_new(spec->label, spec->label);
	bool has_filters_in_c = options->filter && options->filter->scripts->len > 0;

	probe->body = set->keep_all;
	g_ptr_array_add(instance->probes, probe);
	g_ptr_array_add(set->instances, instance);
	if (!pl_tracepoint_add_recorded(set->env, probe, spec->system, spec->name, has_filters_in_c, error))
		return false;
	return pl_instance_declare(instance, error);
}

static bool add_output(struct pl_script_set *set, const struct pl_event_spec *spec,
		       const struct pl_channel_options *options, GError **error)
{
	struct pl_named_channel named = {
		.spec = spec,
		.channel = pl_channel_new(set->codegen, spec->label, PL_ROLE_PLAIN, NULL, options, error),
	};

	if (!named.channel)
		return false;
	g_array_append_val(set->outputs, named);
	return true;
}

bool pl_script_set_takes(const struct pl_event_spec *spec, const struct pl_filter *filter)
{
	if (spec->kind == PL_EVENT_TRACEPOINT)
		return filter != NULL;
	return spec->kind == PL_EVENT_SCRIPT || spec->kind == PL_EVENT_BPF_OUTPUT || spec->kind == PL_EVENT_PROBE;
}

bool pl_script_set_add(struct pl_script_set *set, const struct pl_event_spec *spec, const struct pl_filter *filter,
		       GError **error)
{
	struct pl_channel_options options;

	if (!read_options(set, spec, filter, &options, error))
		return false;
	if (spec->kind == PL_EVENT_SCRIPT)
		return add_script(set, spec, &options, error);
	if (spec->kind == PL_EVENT_PROBE)
		return pl_probe_events_add(set, spec, &options, error);
	if (spec->kind == PL_EVENT_TRACEPOINT)
		return add_tracepoints(set, spec, &options, error);
	return add_output(set, spec, &options, error);
}

const GPtrArray *pl_script_set_add_filter(struct pl_script_set *set, const struct pl_event_spec *spec, GError **error)
{
	struct pl_instance *instance = find_instance(set, spec->name);
	bool has_terms = spec->terms->len || spec->map_terms->len || spec->program_terms->len || spec->hint_terms->len;
	struct pl_channel_options options;

	if (instance && has_terms && strcmp(spec->label, instance->spec->label) != 0) {
		pl_fail_span(error, spec->span, "this script is already loaded as %s; give all its terms there",
			     instance->spec->label);
		return NULL;
	}
	if (!instance && read_options(set, spec, NULL, &options, error))
		instance = add_compiled(set, spec, &options, error);
	return instance ? instance->probes : NULL;
}

struct pl_site *pl_script_set_recorder(const struct pl_script_set *set, const struct pl_event *event)
{
	for (guint i = 0; i < set->instances->len; i++) {
		const struct pl_instance *instance = set->instances->pdata[i];
		const struct pl_channel *channel = g_hash_table_lookup(instance->hits, event->name);

		if (instance->script || !channel || channel->event != event)
			continue;

		const struct pl_probe *probe = instance->probes->pdata[0];

		for (guint j = 0; j < probe->sites->len; j++) {
			struct pl_site *site = probe->sites->pdata[j];

			if (g_strcmp0(site->hit.name, event->name) == 0)
				return site;
		}
	}
	return NULL;
}

static struct pl_instance *new_embedded(struct pl_script_set *set, const char *file, const char *system,
					const struct pl_channel_options *options, GError **error)
{
	const struct pl_embedded *embedded = pl_embedded_find(file);
	g_autoptr(GBytes) elf = g_bytes_new_static(embedded->data, embedded->size);

	if (!pl_probe_env_prepare(set->env, error))
		return NULL;

	struct pl_script *script = pl_script_open(file, elf, error);

	return script ? pl_instance_new(set->codegen, script, system, NULL, options) : NULL;
}

struct pl_script *pl_script_set_add_builtin(struct pl_script_set *set, const char *file, const char *system,
					    const u8 *selected, GError **error)
{
	struct pl_channel_options options;

	if (!read_options(set, &(struct pl_event_spec){ 0 }, NULL, &options, error))
		return NULL;

	struct pl_instance *instance = new_embedded(set, file, system, &options, error);

	if (!instance)
		return NULL;
	instance->role = PL_ROLE_TRACE;
	instance->selected_calls = g_memdup2(selected, PL_SYSCALL_SLOTS);
	g_ptr_array_insert(set->instances, 0, instance);
	return instance->script;
}

struct pl_script *pl_script_set_add_wall(struct pl_script_set *set, GError **error)
{
	struct pl_channel_options options;

	if (!read_options(set, &(struct pl_event_spec){ 0 }, NULL, &options, error))
		return NULL;
	options.max_frames = PL_MAX_FRAMES;

	struct pl_instance *instance = new_embedded(set, "wall.o", "wall", &options, error);

	if (!instance)
		return NULL;
	instance->role = PL_ROLE_WALL;
	g_ptr_array_add(set->instances, instance);
	return instance->script;
}

static bool runs_outside_targets(const struct pl_script_set *set)
{
	for (guint i = 0; i < set->instances->len; i++) {
		const struct pl_instance *instance = set->instances->pdata[i];

		for (guint j = 0; instance->is_declared && j < instance->probes->len; j++) {
			const struct pl_probe *probe = instance->probes->pdata[j];

			if (probe->any_task || probe->runs_in_reader)
				return true;
		}
	}
	return false;
}

/*
 * The kernel does not say which program printed. So --printk shows the targets' lines, or all if a probe runs in
 * others.
 */
static bool add_printk(struct pl_script_set *set, GError **error)
{
	struct pl_instance *printk = new_embedded(set, "printk.o", NULL, &(struct pl_channel_options){ 0 }, error);

	if (!printk)
		return false;

	struct pl_probe *probe = printk->probes->pdata[0];

	probe->any_task |= runs_outside_targets(set);
	g_ptr_array_add(set->instances, printk);
	return true;
}

/*
 * A system call's probes run in the order of the instances at its entry, and in reverse at its exit. With trace's after
 * those that hold events, a hold that begins or ends at a call has both of its ends or neither.
 */
static void move_trace_inside_holds(GPtrArray *instances)
{
	guint last = 0;

	for (guint i = 0; i < instances->len; i++)
		if (((struct pl_instance *)instances->pdata[i])->has_holds)
			last = i;
	if (last && ((struct pl_instance *)instances->pdata[0])->role == PL_ROLE_TRACE)
		g_ptr_array_insert(instances, last, g_ptr_array_steal_index(instances, 0));
}

bool pl_script_set_complete(struct pl_script_set *set, GError **error)
{
	if (!pl_script_params_check(set->instances, set->config, set->env->notes, error))
		return false;
	if (set->instances->len && set->config->show_printk && !add_printk(set, error))
		return false;
	for (guint i = 0; i < set->instances->len; i++) {
		struct pl_instance *instance = set->instances->pdata[i];

		if (!instance->is_declared && !prepare(set, instance, error))
			return false;
		if (!pl_map_terms_bind_channels(instance, set->outputs, error))
			return false;
	}
	move_trace_inside_holds(set->instances);
	return true;
}

bool pl_script_set_check_output(const struct pl_script_set *set, const char *path, GError **error)
{
	for (guint i = 0; i < set->instances->len; i++) {
		const struct pl_instance *instance = set->instances->pdata[i];

		if (instance->spec && instance->script &&
		    !pl_check_not_input(instance->spec->name, path, "the script", error))
			return false;
	}
	if (g_str_has_suffix(path, ".h") && g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return pl_fail(error, PL_ERROR_USAGE,
			       "%s is a header, which a script may include; name another file for the output", path);
	if (strcmp(path, "-") != 0 && pl_user_probes_file(set->env, path))
		return pl_fail(error, PL_ERROR_USAGE, "%s is a probed file; name another file for the output", path);
	return true;
}
