#include "live/perf/kernel_events.h"

#include "base/fd.h"
#include "base/glob.h"
#include "base/nearest.h"
#include "kernel/cgroup.h"
#include "kernel/cpus.h"
#include "kernel/perf.h"
#include "live/perf/event_attr.h"

static struct pl_perf_event *first_event_of(const struct pl_perf_set *set, const struct pl_event_spec *spec)
{
	for (guint i = 0; i < set->events->len; i++)
		if (((struct pl_perf_event *)set->events->pdata[i])->spec == spec)
			return set->events->pdata[i];
	return NULL;
}

static int open_cgroup(const char *name, GError **error)
{
	pl_autofd int cgroup = pl_cgroup_open(name, error);

	if (cgroup < 0 || !pl_cgroup_lacks_controller(cgroup))
		return g_steal_fd(&cgroup);
	pl_fail(error, PL_ERROR_UNSUPPORTED,
		"the cgroup %s has no perf_event controller\n"
		"it comes with any other: write +pids to the top cgroup's cgroup.subtree_control",
		name);
	return -1;
}

static struct pl_perf_event *add_event(struct pl_perf_set *set, const struct pl_kernel_event_request *request,
				       const char *name, const struct perf_event_attr *attr, GError **error)
{
	struct pl_perf_event *event = pl_perf_set_add(set, name, attr);

	if (request->spec->leader) {
		event->leader = first_event_of(set, request->spec->leader);
		event->event->attr.disabled = false;
		event->event->attr.enable_on_exec = false;
	}
	event->spec = request->spec;
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN && request->stack_method == PL_STACK_WHOLE)
		event->event->stack_copier = PL_COPIED_BY_KERNEL;
	if (request->cgroup)
		event->cgroup_fd = open_cgroup(request->cgroup, error);
	return !request->cgroup || event->cgroup_fd >= 0 ? event : NULL;
}

static bool add_tracepoint(struct pl_perf_set *set, struct pl_tracefs *tracefs,
			   const struct pl_kernel_event_request *request, const char *tracepoint, const char *label,
			   struct perf_event_attr *attr, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(tracepoint, ":", 2);
	g_autofree char *format = pl_tracefs_format(tracefs, parts[0], parts[1], error);
	u32 id;

	if (!format || !pl_tracefs_id(tracefs, parts[0], parts[1], &id, error))
		return false;
	attr->config = id;

	struct pl_perf_event *event = add_event(set, request, label, attr, error);

	if (!event)
		return false;
	return pl_event_set_format(set->catalog, event->event, format, error);
}

static bool add_tracepoints(struct pl_perf_set *set, struct pl_tracefs *tracefs,
			    const struct pl_kernel_event_request *request, struct perf_event_attr *attr, GError **error)
{
	const struct pl_event_spec *spec = request->spec;
	const char *label = spec->options[PL_OPTION_NAME] || spec->alias ? spec->label : NULL;
	g_autofree char *whole = g_strconcat(spec->system, ":", spec->name, NULL);

	/* Listing every tracepoint takes a while. */
	if (!pl_glob_has_wildcards(whole))
		return add_tracepoint(set, tracefs, request, whole, label ?: whole, attr, error);

	g_autoptr(GPtrArray) names = pl_tracefs_glob(tracefs, spec->system, spec->name, error);

	for (guint i = 0; names && i < names->len; i++)
		if (!add_tracepoint(set, tracefs, request, names->pdata[i], label ?: names->pdata[i], attr, error))
			return false;
	return names;
}

bool pl_kernel_events_add(struct pl_perf_set *set, const struct pl_live_config *config, struct pl_tracefs *tracefs,
			  const struct pl_kernel_event_request *request, GError **error)
{
	const struct pl_event_spec *spec = request->spec;
	struct perf_event_attr attr;

	if (request->cgroup && config->target.kind != PL_TARGET_ALL)
		return pl_fail(error, PL_ERROR_USAGE, "-G picks a cgroup out of the whole system: add -a");
	if (!pl_event_attr(spec, config, &attr, error))
		return false;
	pl_event_attr_settle(&attr, spec->modifiers, set->notes);
	attr.enable_on_exec = config->target.kind == PL_TARGET_COMMAND;
	if (spec->kind == PL_EVENT_TRACEPOINT)
		return add_tracepoints(set, tracefs, request, &attr, error);
	return add_event(set, request, spec->label, &attr, error);
}

static const struct pl_perf_event *find_counter(const struct pl_perf_set *set, const char *name, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = name };

	for (guint i = 0; i < set->events->len; i++) {
		const struct pl_perf_event *event = set->events->pdata[i];

		if (pl_event_spec_answers_to(event->spec, name))
			return event;
		pl_nearest_offer(&nearest, event->spec->alias ?: event->spec->label);
	}
	pl_fail(error, PL_ERROR_USAGE, "no -e option gives an event called '%s'%s", name, pl_nearest_hint(&nearest));
	return NULL;
}

/* A program can read only a counter of the current task itself, or of the whole CPU. */
static pid_t task_to_count(const struct pl_perf_set *set, const struct pl_perf_event *event,
			   const struct pl_target *target, pid_t command)
{
	if (!event->event->attr.inherit && target->kind == PL_TARGET_COMMAND)
		return command;
	if (!event->event->attr.inherit && target->kind == PL_TARGET_THREADS && target->ids->len == 1)
		return g_array_index(target->ids, pid_t, 0);
	if (target->kind != PL_TARGET_ALL)
		pl_note(set->notes,
			"in a map, %s counts all that runs on each CPU: a program cannot read a count that tasks share\n"
			"for one task's count, use -t, or a command with -i",
			event->event->name);
	return PL_EVERY_TASK;
}

GArray *pl_kernel_events_open_counter(const struct pl_perf_set *set, const struct pl_target *target, pid_t command,
				      const char *name, GError **error)
{
	const struct pl_perf_event *event = find_counter(set, name, error);
	g_autoptr(GArray) possible = event ? pl_cpus_possible(error) : NULL;
	g_autoptr(GArray) online = possible ? pl_cpus_online(error) : NULL;

	if (!online)
		return NULL;

	g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
	pid_t task = task_to_count(set, event, target, command);
	struct perf_event_attr attr = event->event->attr;

	attr.sample_period = attr.sample_type = 0;
	attr.freq = attr.inherit = attr.precise_ip = 0;
	attr.disabled = attr.enable_on_exec = task == command;
	g_array_set_clear_func(fds, (GDestroyNotify)pl_close);
	for (int cpu = 0; cpu < pl_cpus_limit(possible); cpu++) {
		bool wanted = pl_cpus_has(online, cpu) && pl_cpus_has(target->cpus, cpu);
		int fd = wanted ? pl_perf_open(&attr, task, cpu, event->event->name, error) : -1;

		if (wanted && fd < 0)
			return NULL;
		g_array_append_val(fds, fd);
	}
	return g_steal_pointer(&fds);
}
