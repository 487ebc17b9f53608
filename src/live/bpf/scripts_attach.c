/* Attaches a session's loaded programs. */
#include <bpf/btf.h>

#include "instance/target_set.h"
#include "bpf/warm_up.h"
#include "live/bpf/map_terms.h"

static bool mark_target(struct pl_scripts *scripts, pid_t command, GError **error)
{
	const GArray *ids = scripts->env.pids;

	if (scripts->config->target.kind == PL_TARGET_COMMAND)
		return pl_runtime_mark_tasks(scripts->codegen.runtime, &command, 1, PL_TASK_PENDING, error);
	return pl_runtime_mark_tasks(scripts->codegen.runtime, (const pid_t *)(void *)ids->data, ids->len,
				     PL_TASK_NAMED, error);
}

/* A site that has no program was refused at its load, and its substitute is loaded already. */
static bool attach_site(struct pl_scripts *scripts, const struct pl_live_site *live, GError **error)
{
	struct pl_site *site = live->wrapped.site;
	GError *refusal = NULL;

	if (site->program_fd >= 0 && live->ops->attach(&scripts->env, site, &refusal))
		return true;
	if (refusal && !pl_scripts_load_substitute(scripts, site, refusal, error))
		return false;
	return live->ops->attach(&scripts->env, site->substitute, error);
}

/* The kernel runs a tracepoint's programs in the order in which they were attached. */
static bool attach_sites(struct pl_scripts *scripts, GError **error)
{
	for (guint i = 0; i < scripts->sites->len; i++) {
		const struct pl_live_site *live = scripts->sites->pdata[i];

		if (live->wrapped.site->only_faults_in && live->wrapped.site->program_fd >= 0)
			live->ops->attach(&scripts->env, live->wrapped.site, NULL);
	}
	for (guint i = 0; i < scripts->sites->len && !pl_live_interrupted(scripts->config); i++) {
		const struct pl_live_site *live = scripts->sites->pdata[i];
		const struct pl_site *site = live->wrapped.site;

		if (site->syscall || site->timer_ns || site->unattached || site->is_substitute || site->only_faults_in)
			continue;
		if (!attach_site(scripts, live, error))
			return false;
	}
	return pl_dispatchers_attach(scripts, error);
}

bool pl_scripts_attach(struct pl_scripts *scripts, pid_t command, pl_open_counter_fn open_counter, void *data,
		       GError **error)
{
	if (!scripts->codegen.runtime)
		return true;
	scripts->env.command = command;
	for (guint i = 0; i < scripts->sources->len && !pl_live_interrupted(scripts->config); i++) {
		const struct pl_source_script *source = scripts->sources->pdata[i];

		if (source->instance->script &&
		    (!pl_map_terms_bind_counters(scripts, source, open_counter, data, error) ||
		     !pl_script_link_tail_calls(source->instance->script, error)))
			return false;
	}
	if (!mark_target(scripts, command, error) || !attach_sites(scripts, error))
		return false;
	for (guint i = 0; i < scripts->sites->len; i++)
		g_clear_pointer(&((struct pl_live_site *)scripts->sites->pdata[i])->code, pl_wrapped_free);
	pl_preemption_end_trial(&scripts->env.preemption);
	g_clear_pointer(&scripts->warm_up, pl_warm_up_end);
	g_datalist_clear(&scripts->env.shared);
	g_clear_pointer(&scripts->kernel_btf, btf__free);
	scripts->env.kernel_btf = scripts->codegen.runtime->kernel_btf = NULL;
	return pl_scripts_open_rounds(scripts, error);
}
