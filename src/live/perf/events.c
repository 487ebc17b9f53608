#include "live/perf/events.h"

#include <unistd.h>

#include "kernel/clock.h"
#include "kernel/cpus.h"
#include "kernel/perf.h"
#include "bpf/warm_up.h"
#include "live/perf/event_attr.h"
#include "live/perf/initial_state.h"
#include "live/perf/hotplug.h"
#include "live/perf/ring_sizes.h"
#include "live/target.h"

#define ATTACH_ATTEMPTS 5

void pl_perf_events_init(struct pl_perf_events *half, const struct pl_live_config *config, struct pl_catalog *catalog,
			 struct pl_notes *notes)
{
	*half = (struct pl_perf_events){ .config = config, .self = getpid() };
	half->warm_up = pl_warm_up_perf();
	pl_perf_set_init(&half->samples, catalog, notes);
	pl_perf_set_init(&half->sideband, catalog, notes);
	pl_synthetic_init(&half->made, catalog);
}

void pl_perf_events_clear(struct pl_perf_events *half)
{
	g_clear_pointer(&half->warm_up, pl_warm_up_end);
	g_clear_pointer(&half->hotplug, pl_hotplug_free);
	pl_perf_set_clear(&half->samples);
	pl_perf_set_clear(&half->sideband);
	pl_synthetic_clear(&half->made);
}

static bool is_plain_value(void *data, const struct pl_member *leaf)
{
	const struct pl_type *type = leaf->type;
	enum pl_hint hint = type->hint ?: type->element ? type->element->hint : PL_HINT_NONE;

	return hint != PL_HINT_SYMBOL && hint != PL_HINT_STACK;
}

/* Describing every mapping of a busy machine is slow, so it is done only where there are addresses to resolve. */
static bool has_addresses(const struct pl_event *event)
{
	return event->attr.sample_type & (PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN) || event->role == PL_ROLE_MAP ||
	       (event->fields && !pl_type_walk_leaves(event->fields, true, is_plain_value, NULL));
}

static void add_sideband_event(struct pl_perf_events *half)
{
	const struct pl_catalog *catalog = half->sideband.catalog;
	enum pl_target_kind kind = half->config->target.kind;
	struct perf_event_attr attr = pl_dummy_attr();

	attr.comm = attr.comm_exec = attr.task = true;
	attr.mmap = half->config->all_mappings;
	for (guint i = 0; i < catalog->events->len; i++) {
		const struct pl_event *event = pl_catalog_event(catalog, i);

		attr.mmap = attr.mmap || has_addresses(event);
		attr.mmap_data |= !!(event->attr.sample_type & PERF_SAMPLE_ADDR);
		attr.cgroup |= !!(event->attr.sample_type & PERF_SAMPLE_CGROUP);
	}
	attr.mmap2 = attr.mmap;
	attr.build_id = attr.mmap && pl_perf_gives_build_ids();
	attr.inherit = kind != PL_TARGET_ALL;
	attr.enable_on_exec = kind == PL_TARGET_COMMAND;
	half->sideband.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	pl_perf_set_add(&half->sideband, "dummy:u", &attr);
}

static bool open_for_tasks(struct pl_perf_events *half, struct pl_perf_set *set, const GArray *tasks, GError **error)
{
	g_autoptr(GArray) online = pl_cpus_online(error);

	for (guint i = 0; online && i < tasks->len; i++) {
		pid_t task = g_array_index(tasks, pid_t, i);

		for (guint j = 0; j < set->rings->len; j++) {
			struct pl_perf_ring *ring = set->rings->pdata[j];

			/* A task's event can wait for its CPU to come online, if its PMU lets it. */
			if (pl_cpus_has(online, ring->cpu)) {
				if (!pl_perf_set_open(set, task, ring, error))
					return false;
			} else if (task != PL_EVERY_TASK && !pl_perf_set_open(set, task, ring, NULL)) {
				pl_note(set->notes, "CPU %d is offline; should it come online, it will not be sampled",
					ring->cpu);
			}
		}
	}
	return online;
}

static bool all_are_among(const GArray *tasks, const GArray *others)
{
	g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < others->len; i++)
		g_hash_table_add(known, GINT_TO_POINTER(g_array_index(others, pid_t, i)));
	for (guint i = 0; i < tasks->len; i++)
		if (!g_hash_table_contains(known, GINT_TO_POINTER(g_array_index(tasks, pid_t, i))))
			return false;
	return true;
}

/*
 * A thread that starts meanwhile may or may not have inherited the events, and giving it its own could count it twice.
 * So the whole attempt is made again.
 */
static bool open_for_running(struct pl_perf_events *half, struct pl_perf_set *set, GError **error)
{
	for (int attempt = 1;; attempt++) {
		g_autoptr(GArray) before = pl_target_all_threads(&half->config->target);

		if (!open_for_tasks(half, set, before, error))
			return false;

		g_autoptr(GArray) after = pl_target_all_threads(&half->config->target);

		if (all_are_among(after, before) || pl_live_interrupted(half->config))
			return true;
		if (attempt == ATTACH_ATTEMPTS) {
			pl_note(set->notes, "the target kept starting tasks while probelet attached; those of that "
					    "moment may lack samples or names");
			return true;
		}
		g_array_set_size(set->instances, 0);
	}
}

static bool open_set(struct pl_perf_events *half, struct pl_perf_set *set, pid_t command, GError **error)
{
	const struct pl_target *target = &half->config->target;
	g_autoptr(GArray) one = g_array_new(FALSE, FALSE, sizeof(pid_t));

	if (!set->events->len)
		return true;
	/* Any thread of the process can map what the target's addresses point to. */
	if (target->kind == PL_TARGET_PROCESSES || (target->kind == PL_TARGET_THREADS && set == &half->sideband))
		return open_for_running(half, set, error);
	g_array_append_vals(one, &(pid_t){ target->kind == PL_TARGET_ALL ? PL_EVERY_TASK : command }, 1);
	return open_for_tasks(half, set, target->ids ?: one, error);
}

static bool keep_sample(void *data, struct pl_perf_ring *ring, const struct perf_event_header *record)
{
	const struct pl_perf_events *half = data;

	return ((const struct pl_perf_sample_head *)record)->pid != half->self;
}

bool pl_perf_events_open(struct pl_perf_events *half, pid_t command, GError **error)
{
	bool whole_system = half->config->target.kind == PL_TARGET_ALL;

	g_clear_pointer(&half->warm_up, pl_warm_up_end);
	add_sideband_event(half);
	if (pl_perf_counts_losses()) {
		half->samples.read_format |= PERF_FORMAT_LOST;
		half->sideband.read_format |= PERF_FORMAT_LOST;
	} else if (half->samples.events->len) {
		pl_note(half->samples.notes, "this kernel does not count the samples that are lost as a run ends");
	}
	if (!pl_make_rings(half->config, &half->samples, &half->sideband, error) ||
	    !open_set(half, &half->samples, command, error) || !open_set(half, &half->sideband, command, error) ||
	    !pl_perf_set_catalogue(&half->samples, error) || !pl_perf_set_catalogue(&half->sideband, error))
		return false;
	for (guint i = 0; whole_system && i < half->samples.rings->len; i++) {
		struct pl_perf_ring *ring = half->samples.rings->pdata[i];

		ring->keep = keep_sample;
		ring->keep_data = half;
	}
	half->hotplug = pl_hotplug_new(&half->samples, &half->sideband, whole_system);
	return true;
}

static void add_feeds(const struct pl_perf_set *set, GPtrArray *feeds, GArray *wake_fds)
{
	for (guint i = 0; i < set->rings->len; i++) {
		struct pl_perf_ring *ring = set->rings->pdata[i];

		g_ptr_array_add(feeds, &ring->feed);
		g_array_append_val(wake_fds, ring->fd);
	}
}

void pl_perf_events_feeds(struct pl_perf_events *half, GPtrArray *feeds, GArray *wake_fds)
{
	g_ptr_array_add(feeds, &half->made.feed);
	add_feeds(&half->sideband, feeds, wake_fds);
	add_feeds(&half->samples, feeds, wake_fds);
}

static const struct pl_event *first_event(const struct pl_perf_set *set)
{
	return ((const struct pl_perf_event *)set->events->pdata[0])->event;
}

void pl_perf_events_start(struct pl_perf_events *half, pid_t command, const char *command_name)
{
	const struct pl_event *event = first_event(&half->sideband);
	const struct pl_target *target = &half->config->target;

	if (event->attr.mmap)
		pl_describe_kernel(&half->made, event);
	if (event->attr.cgroup)
		pl_describe_cgroups(&half->made, event);
	if (target->kind == PL_TARGET_COMMAND) {
		pl_describe_name(&half->made, event, command, command, command_name);
		return;
	}

	/* In this order, whatever changes during the description is reported. */
	pl_perf_set_enable(&half->sideband);

	g_autoptr(GArray) processes = pl_target_processes(target);

	for (guint i = 0; i < processes->len && !pl_live_interrupted(half->config); i++)
		pl_describe_process(&half->made, event, g_array_index(processes, pid_t, i));
	pl_perf_set_enable(&half->samples);
}

void pl_perf_events_stop(struct pl_perf_events *half)
{
	pl_perf_set_disable(&half->samples);
	pl_perf_set_disable(&half->sideband);

	u64 now = pl_clock_now();

	for (guint i = 0; i < half->samples.rings->len; i++) {
		struct pl_perf_ring *ring = half->samples.rings->pdata[i];
		struct pl_item lost = {
			.kind = PL_ITEM_LOST,
			.sample = { .event = first_event(&half->samples), .time = now, .cpu = ring->cpu },
		};

		pl_perf_ring_scan(ring);
		lost.count = pl_perf_set_unreported(&half->samples, ring);
		if (lost.count)
			pl_synthetic_add(&half->made, &lost);
	}
	for (guint i = 0; i < half->sideband.rings->len; i++) {
		struct pl_perf_ring *ring = half->sideband.rings->pdata[i];

		pl_perf_ring_scan(ring);
		half->sideband_lost += ring->lost + pl_perf_set_unreported(&half->sideband, ring);
	}
}
