#include "live/bpf/stack_events.h"

#include <linux/bpf_perf_event.h>

#include "base/glob.h"
#include "instance/fields.h"
#include "live/perf/event_attr.h"
#include "probe/sample.h"

#define PLAIN_SAMPLE (PL_SAMPLE_BASE | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)

/* Perf gives these a period of their own, or also to the task that they are about, or runs no BPF for them. */
static bool has_special_tracepoint(const struct pl_event_spec *spec)
{
	static const char *const names[] = { "sched:sched_stat_runtime", "sched:sched_stat_wait",
					     "sched:sched_stat_sleep",	 "sched:sched_stat_iowait",
					     "sched:sched_stat_blocked", "sched:sched_wakeup",
					     "sched:sched_wakeup_new",	 "sched:sched_waking",
					     "ftrace:function",		 "ftrace:print" };
	g_autofree char *pattern = g_strconcat(spec->system, ":", spec->name, NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (pl_glob_match_string(pattern, names[i]))
			return true;
	return false;
}

static bool has_only_stack_terms(const struct pl_event_spec *spec)
{
	for (int option = 0; option < PL_OPTION_COUNT; option++)
		if (spec->options[option] && option != PL_OPTION_CALL_GRAPH)
			return false;
	return !spec->modifiers && !spec->alias;
}

bool pl_stack_events_take_tracepoints(struct pl_script_set *set, const struct pl_event_spec *spec)
{
	const struct pl_sampling *sampling = &set->config->sampling;
	struct perf_event_attr attr = { 0 };

	if (spec->kind != PL_EVENT_TRACEPOINT || !pl_event_attr_set_stacks(spec, set->config, &attr, NULL))
		return false;
	if (!(attr.sample_type & PERF_SAMPLE_CALLCHAIN) || pl_stack_method_of(spec, set->config) != PL_STACK_WHOLE)
		return false;
	if (sampling->period > 1 || sampling->sample_type & ~(u64)(PL_SAMPLE_BASE | PERF_SAMPLE_RAW))
		return false;
	return has_only_stack_terms(spec) && !has_special_tracepoint(spec) && pl_probe_env_try(set->env);
}

bool pl_stack_events_take_samples(struct pl_script_set *set, const struct pl_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (event->stack_copier != PL_COPIED_BY_KERNEL || attr->type == PERF_TYPE_TRACEPOINT)
		return false;
	return !(attr->sample_type & ~(u64)PLAIN_SAMPLE) && !attr->precise_ip && pl_probe_env_try(set->env);
}

static void fetch_period(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	pl_asm_load(code, 8, BPF_REG_1, BPF_REG_6, offsetof(struct bpf_perf_event_data, sample_period));
	pl_asm_store(code, 8, PL_FP, context->hit_offset, BPF_REG_1);
}

bool pl_stack_events_add_samples(struct pl_script_set *set, struct pl_event *event, struct pl_filter_chain *chain,
				 GError **error)
{
	struct pl_instance *instance = pl_instance_new(set->codegen, NULL, NULL, NULL,
						       &(struct pl_channel_options){ .max_frames = PL_MAX_FRAMES });
	struct pl_probe *probe = pl_probe_new(event->name, event->name);
	struct pl_site *site = pl_sample_recorder_add(probe, event, chain);
	struct pl_fields fields = { .size = sizeof(u64) };

	pl_fields_place(&fields, (struct pl_member){ .name = "period", .type = &pl_type_u64 });
	probe->body = set->keep_all;
	/* The event has chosen its tasks. With -a, this leaves out probelet itself. */
	site->check = set->env->all_tasks ? PL_CHECK_TARGET : PL_CHECK_NONE;
	site->fetch = fetch_period;
	site->hit.name = g_strdup(event->name);
	site->hit.fields = pl_fields_finish(&fields, set->codegen->catalog->types);
	g_hash_table_insert(instance->hits, event->name, pl_channel_of_samples(set->codegen, event, site->hit.fields));
	g_ptr_array_add(instance->probes, probe);
	g_ptr_array_add(set->instances, instance);
	return pl_instance_declare(instance, error);
}
