#include "live/bpf/syscall_events.h"

#include "probe/args/syscall_record.h"
#include "spec/event.h"

#define PLAIN_SAMPLE (PL_SAMPLE_BASE | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW)
#define NAME_LINE "name: "

/* The event's own name may be one that the user gave it. */
static char *tracepoint_name(const struct pl_event *event)
{
	const char *name = g_str_has_prefix(event->format, NAME_LINE) ? event->format + strlen(NAME_LINE) : "";

	return g_strndup(name, strcspn(name, "\n"));
}

static bool has_only_name(const struct pl_event_spec *spec)
{
	for (int option = 0; option < PL_OPTION_COUNT; option++)
		if (spec->options[option] && option != PL_OPTION_NAME)
			return false;
	return !spec->modifiers;
}

static bool is_in_group(const struct pl_perf_set *samples, const struct pl_perf_event *event)
{
	for (guint i = 0; i < samples->events->len; i++)
		if (((struct pl_perf_event *)samples->events->pdata[i])->leader == event)
			return true;
	return event->leader;
}

static bool can_take(const struct pl_perf_set *samples, const struct pl_perf_event *sampled)
{
	const struct pl_event *event = sampled->event;

	if (!event->format || event->attr.sample_type != PLAIN_SAMPLE || !has_only_name(sampled->spec))
		return false;

	g_autofree char *name = tracepoint_name(event);

	return pl_syscall_record_is_exact(name, event->fields) && sampled->cgroup_fd < 0 &&
	       !is_in_group(samples, sampled);
}

/* These options would change their meaning, or get a note that they have nothing to act on. */
static bool options_allow(const struct pl_live_config *config)
{
	return !config->sampling.period && !(config->sampling.sample_type & ~PL_SAMPLE_BASE) && !config->show_printk;
}

static bool add_site(struct pl_script_set *set, struct pl_instance *instance, struct pl_event *event)
{
	g_autofree char *name = tracepoint_name(event);
	struct pl_site *site = pl_site_add(instance->probes->pdata[0], NULL, "tracepoint:syscalls:%s", name);

	/* Two events can have one name. */
	site->hit.name = g_strdup_printf("%u", event->index);
	site->hit.format = g_strdup(event->format);
	g_hash_table_insert(instance->hits, site->hit.name, pl_channel_of_plain_tracepoint(set->codegen, event));
	return pl_syscall_record_adapt(set->env, site, name, event->format,
				       (struct pl_syscall_record_use){ .wants_dispatcher = true }, NULL);
}

static bool add_instance(struct pl_script_set *set, const GPtrArray *taken)
{
	const struct pl_channel_options options = { .roots_only =
							    set->config->target.no_inherit && !set->env->all_tasks };
	struct pl_instance *instance = pl_instance_new(set->codegen, NULL, NULL, NULL, &options);
	struct pl_probe *probe = pl_probe_new("syscalls", "syscalls");

	probe->body = set->keep_all;
	g_ptr_array_add(instance->probes, probe);
	g_ptr_array_add(set->instances, instance);
	for (guint i = 0; i < taken->len; i++)
		if (!add_site(set, instance, ((struct pl_perf_event *)taken->pdata[i])->event))
			return false;
	return pl_instance_declare(instance, NULL);
}

bool pl_syscall_events_load(struct pl_scripts *scripts, struct pl_perf_set *samples)
{
	struct pl_script_set *set = pl_scripts_set(scripts);
	g_autoptr(GPtrArray) taken = g_ptr_array_new();
	g_autoptr(GError) failure = NULL;

	if (set->instances->len || set->codegen->channels->len || !options_allow(set->config))
		return false;
	for (guint i = 0; i < samples->events->len; i++)
		if (can_take(samples, samples->events->pdata[i]))
			g_ptr_array_add(taken, samples->events->pdata[i]);
	if (!taken->len || taken->len > PL_MAX_DISPATCHED_TRACEPOINTS)
		return false;
	/* Where the dispatcher can be preempted, it has to use a hook on which the kernel may skip it. */
	if (!pl_probe_env_try(set->env) || set->env->preemption.in_tracepoints)
		return false;
	if (!add_instance(set, taken) || !pl_scripts_load(scripts, &failure)) {
		pl_scripts_start_over(scripts);
		return false;
	}
	for (guint i = 0; i < taken->len; i++)
		g_ptr_array_remove(samples->events, taken->pdata[i]);
	return true;
}
