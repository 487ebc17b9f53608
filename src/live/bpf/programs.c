#include "live/bpf/programs.h"

#include "base/fd.h"
#include "live/bpf/forms.h"
#include "probe/resolve.h"
#include "object/program_arrays.h"

static void free_program(void *data)
{
	struct pl_live_program *program = data;

	pl_attachment_clear(&program->attachment);
	g_clear_pointer(&program->linked, pl_linked_free);
	g_clear_pointer(&program->counters, g_array_unref);
	g_array_unref(program->inputs);
	g_free(program);
}

void pl_programs_init(struct pl_programs *programs, const struct pl_live_config *config, struct pl_probe_env *env)
{
	*programs = (struct pl_programs){ config, env, g_ptr_array_new_with_free_func(free_program) };
}

void pl_programs_clear(struct pl_programs *programs)
{
	g_ptr_array_unref(programs->all);
}

static const struct pl_attach_method *method_of(const struct pl_live_program *program)
{
	return program->attachment.site->method;
}

static struct pl_live_program *add_program(GPtrArray *programs, const struct pl_site *site)
{
	struct pl_live_program *program = g_new0(struct pl_live_program, 1);

	program->inputs = g_array_new(false, false, sizeof(struct pl_link_input));
	pl_attachment_init(&program->attachment, site);
	g_ptr_array_add(programs, program);
	return program;
}

static struct pl_live_program *dispatcher_for(GPtrArray *dispatchers, const struct pl_site *site)
{
	for (guint i = 0; i < dispatchers->len; i++)
		if (method_of(dispatchers->pdata[i]) == site->method)
			return dispatchers->pdata[i];
	return add_program(dispatchers, site);
}

static bool list_probe(GPtrArray *singles, GPtrArray *dispatchers, struct pl_instance *instance,
		       const struct pl_probe *probe, GError **error)
{
	if (!probe->sites->len && pl_probe_is_for_libbpf(probe))
		return pl_fail(error, PL_ERROR_USAGE,
			       "%s: %s needs samples; give it an event, as in \"%s/prog:%s.at='cpu-clock/freq=99/'/\"\n"
			       "or use it as a sample filter: record -e cpu-clock --filter %s",
			       probe->script_path, probe->function, probe->script_path, probe->function,
			       probe->script_path);
	/* A --calls has no sites if an earlier one has taken all its functions. */
	if (!probe->sites->len && !probe->capture)
		return pl_fail(error, PL_ERROR_USAGE,
			       "%s holds a sample filter, which needs samples: record -e cpu-clock --filter %s",
			       probe->script_path, probe->script_path);
	for (guint i = 0; i < probe->sites->len; i++) {
		const struct pl_link_input input = { instance, probe->sites->pdata[i] };
		struct pl_live_program *program = input.site->method->dispatcher
							  ? dispatcher_for(dispatchers, input.site)
							  : add_program(singles, input.site);

		g_array_append_val(program->inputs, input);
	}
	return true;
}

bool pl_programs_list(struct pl_programs *programs, const GPtrArray *instances, GError **error)
{
	g_autoptr(GPtrArray) dispatchers = g_ptr_array_new_with_free_func(free_program);

	for (guint i = 0; i < instances->len; i++) {
		struct pl_instance *instance = instances->pdata[i];

		for (guint j = 0; j < instance->probes->len; j++)
			if (!list_probe(programs->all, dispatchers, instance, instance->probes->pdata[j], error))
				return false;
	}
	/* Last, since from their attaching on they see every system call of the machine, probelet's own included. */
	g_ptr_array_extend_and_steal(programs->all, g_steal_pointer(&dispatchers));
	return true;
}

bool pl_programs_link(struct pl_programs *programs, GError **error)
{
	for (guint i = 0; i < programs->all->len; i++) {
		struct pl_live_program *program = programs->all->pdata[i];

		program->linked = pl_link(program->inputs, error);
		if (!program->linked)
			return false;
		program->counters = g_array_ref(program->linked->counters);
	}
	return true;
}

/* A dispatcher may join several scripts. The kernel must still hear of a licence that keeps one from its helpers. */
static const char *licence_of(const struct pl_live_program *program)
{
	for (guint i = 0; i < program->inputs->len; i++) {
		const char *licence =
			pl_probe_licence(g_array_index(program->inputs, struct pl_link_input, i).site->probe);

		if (!strstr(licence, "GPL"))
			return licence;
	}
	return pl_probe_licence(program->attachment.site->probe);
}

static bool load(const struct pl_programs *programs, struct pl_live_program *program, GError **error)
{
	struct pl_attachment *attachment = &program->attachment;
	const struct pl_site *site = attachment->site;
	const struct pl_program description = {
		.name = program->inputs->len == 1 ? site->name : site->method->dispatcher,
		.licence = licence_of(program),
		.attr = site->attr,
		.verbose = programs->config->verbose,
		.listing = programs->config->dump_programs ? programs->env->notes : NULL,
	};

	attachment->program_fd = pl_linked_load(program->linked, &description, error);
	if (attachment->program_fd < 0)
		return false;
	if (site->method->loaded)
		site->method->loaded(attachment);
	return true;
}

/* The program of @site, which may be NULL. A dispatcher's sites have none of their own. */
static struct pl_live_program *program_of(const struct pl_programs *programs, const struct pl_site *site)
{
	for (guint i = 0; site && i < programs->all->len; i++) {
		struct pl_live_program *program = programs->all->pdata[i];

		if (program->attachment.site == site && !site->method->dispatcher)
			return program;
	}
	return NULL;
}

/* The kernel has refused @program with @refusal, which this takes. Loads its site's fallback, or fails if it has none.
 */
static bool load_fallback(const struct pl_programs *programs, struct pl_live_program *program, GError *refusal,
			  GError **error)
{
	struct pl_live_program *fallback = program_of(programs, program->attachment.site->fallback);
	g_autoptr(GError) first = refusal;
	g_autoptr(GError) second = NULL;

	pl_close(&program->attachment.program_fd);
	if (fallback && load(programs, fallback, &second))
		return true;
	/* What is wrong with the script says more than what the kernel lacks. */
	if (second && first->code != PL_ERROR_SCRIPT)
		g_propagate_error(error, g_steal_pointer(&second));
	else
		g_propagate_error(error, g_steal_pointer(&first));
	return false;
}

bool pl_programs_load(struct pl_programs *programs, GError **error)
{
	for (guint i = 0; i < programs->all->len; i++) {
		struct pl_live_program *program = programs->all->pdata[i];
		const struct pl_site *site = program->attachment.site;
		GError *refusal = NULL;

		if (site->is_fallback || (pl_live_interrupted(programs->config) && !site->method->loaded))
			continue;
		if (site->only_faults_in)
			load(programs, program, NULL);
		else if (!load(programs, program, &refusal) && !load_fallback(programs, program, refusal, error))
			return false;
	}
	return true;
}

static int tail_call_target(const struct pl_probe *probe, const void *programs)
{
	const struct pl_live_program *program = program_of(programs, probe->sites->pdata[0]);

	return program ? program->attachment.program_fd : -1;
}

bool pl_programs_link_tail_calls(const struct pl_programs *programs, const struct pl_script *script, GError **error)
{
	return pl_script_link_tail_calls(script, tail_call_target, programs, error);
}

static bool attach(const struct pl_programs *programs, struct pl_live_program *program, GError **error)
{
	if (!method_of(program)->attach)
		return true;
	return method_of(program)->attach(programs->env, &program->attachment, error);
}

static bool has_other_probe(const struct pl_programs *programs, const struct pl_probe *probe)
{
	for (guint i = 0; i < programs->all->len; i++) {
		const GArray *inputs = ((struct pl_live_program *)programs->all->pdata[i])->inputs;

		for (guint j = 0; j < inputs->len; j++) {
			const struct pl_probe *other = g_array_index(inputs, struct pl_link_input, j).site->probe;

			if (other != probe && other->script == probe->script && !other->is_absent)
				return true;
		}
	}
	return false;
}

/* A timed probe is two, and gets one note. */
static bool is_noted_absent(const struct pl_programs *programs, const struct pl_probe *probe)
{
	for (guint i = 0; i < programs->all->len; i++) {
		const struct pl_probe *other =
			((struct pl_live_program *)programs->all->pdata[i])->attachment.site->probe;

		if (other->is_absent && !strcmp(pl_probe_place(other), pl_probe_place(probe)))
			return true;
	}
	return false;
}

/* For a program with nothing to fall back on. If the kernel refuses the place of an optional probe, that is left out.
 */
static bool attach_last_choice(const struct pl_programs *programs, struct pl_live_program *program, GError **error)
{
	const struct pl_site *site = program->attachment.site;
	g_autoptr(GError) refusal = NULL;

	if (attach(programs, program, &refusal))
		return true;

	bool is_about_place = refusal->code == PL_ERROR_SCRIPT || refusal->code == PL_ERROR_UNSUPPORTED;
	bool may_be_absent = site->probe->is_optional || site->probe->may_be_lacking;

	if (!is_about_place || !may_be_absent || site->method->dispatcher || !has_other_probe(programs, site->probe)) {
		g_propagate_error(error, g_steal_pointer(&refusal));
		return false;
	}
	if (!is_noted_absent(programs, site->probe))
		pl_probe_note_absent(programs->env->notes, site->probe, refusal);
	site->probe->is_absent = true;
	pl_attachment_clear(&program->attachment);
	pl_attachment_init(&program->attachment, site);
	return true;
}

static bool attach_or_fall_back(const struct pl_programs *programs, struct pl_live_program *program, GError **error)
{
	struct pl_live_program *fallback = program_of(programs, program->attachment.site->fallback);
	GError *refusal = NULL;

	if (!fallback)
		return attach_last_choice(programs, program, error);
	/* One that is not loaded was refused already, and its fallback is loaded. */
	if (program->attachment.program_fd >= 0) {
		if (attach(programs, program, &refusal))
			return true;
		if (!load_fallback(programs, program, refusal, error))
			return false;
	}
	return attach_last_choice(programs, fallback, error);
}

/*
 * The kernel runs a tracepoint's programs in the order in which they were attached, and an instruction's in the
 * reverse. A function's first instruction may also be its return, or its tail jump.
 */
static bool attaches_early(const struct pl_site *site)
{
	return site->only_faults_in || pl_site_is_user_return(site);
}

static bool attach_some(const struct pl_programs *programs, bool early, GError **error)
{
	for (guint i = 0; i < programs->all->len && !pl_live_interrupted(programs->config); i++) {
		struct pl_live_program *program = programs->all->pdata[i];
		const struct pl_site *site = program->attachment.site;

		if (site->is_fallback || attaches_early(site) != early)
			continue;
		if (site->only_faults_in && program->attachment.program_fd >= 0)
			attach(programs, program, NULL);
		else if (!site->only_faults_in && !attach_or_fall_back(programs, program, error))
			return false;
	}
	return true;
}

bool pl_programs_attach(struct pl_programs *programs, GError **error)
{
	if (!attach_some(programs, true, error) || !attach_some(programs, false, error))
		return false;
	for (guint i = 0; i < programs->all->len; i++)
		g_clear_pointer(&((struct pl_live_program *)programs->all->pdata[i])->linked, pl_linked_free);
	return true;
}

void pl_programs_start(struct pl_programs *programs)
{
	for (guint i = 0; i < programs->all->len; i++) {
		struct pl_live_program *program = programs->all->pdata[i];

		if (pl_live_program_runs(program) && method_of(program)->start)
			method_of(program)->start(programs->env, &program->attachment);
	}
}

void pl_programs_poll(struct pl_programs *programs)
{
	for (guint i = 0; i < programs->all->len; i++) {
		struct pl_live_program *program = programs->all->pdata[i];

		if (pl_live_program_runs(program) && method_of(program)->poll)
			method_of(program)->poll(programs->env, &program->attachment);
	}
}

void pl_programs_stop(struct pl_programs *programs)
{
	for (guint i = 0; i < programs->all->len; i++) {
		struct pl_live_program *program = programs->all->pdata[i];

		if (pl_live_program_runs(program) && method_of(program)->stop)
			method_of(program)->stop(programs->env, &program->attachment);
	}
}
