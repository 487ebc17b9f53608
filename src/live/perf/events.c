#include "live/perf/events.h"

#include <unistd.h>

#include "bpf/warm_up.h"
#include "base/clock.h"
#include "kernel/cpus.h"
#include "kernel/perf.h"
#include "live/perf/event_attr.h"
#include "live/perf/hotplug.h"
#include "live/perf/initial_state.h"
#include "live/perf/ring_sizes.h"
#include "live/target.h"
#include "stream/statistics.h"

#define ATTACH_ATTEMPTS 5
#define COMMON_FLAGS_OFFSET 2
/* TRACE_FLAG_HARDIRQ, TRACE_FLAG_SOFTIRQ and TRACE_FLAG_NMI */
#define INTERRUPT_FLAGS (0x08 | 0x10 | 0x40)

void pl_perf_events_clear(struct pl_perf_events *perf)
{
	g_clear_pointer(&perf->warm_up, pl_warm_up_end);
	g_clear_pointer(&perf->hotplug, pl_hotplug_free);
	pl_perf_set_clear(&perf->samples);
	pl_perf_set_clear(&perf->sideband);
	pl_synthetic_clear(&perf->synthetic);
}

static bool is_plain_value(void *data, const struct pl_member *leaf)
{
	const struct pl_type *type = leaf->type;
	enum pl_hint hint = type->hint ?: type->element ? type->element->hint : PL_HINT_NONE;

	return hint != PL_HINT_SYMBOL && !pl_hint_is_stack(hint);
}

/* Describing every mapping of a busy machine is slow, so it is done only where there are addresses to resolve. */
static bool has_addresses(const struct pl_event *event)
{
	return event->attr.sample_type & (PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN) || event->role == PL_ROLE_MAP ||
	       (event->fields && !pl_type_walk_leaves(event->fields, true, is_plain_value, NULL));
}

static void add_sideband_event(struct pl_perf_events *perf)
{
	const struct pl_catalog *catalog = perf->sideband.catalog;
	enum pl_target_kind kind = perf->config->target.kind;
	struct perf_event_attr attr = pl_dummy_attr();

	attr.comm = attr.comm_exec = attr.task = true;
	attr.mmap = perf->config->all_mappings;
	for (guint i = 0; i < catalog->events->len; i++) {
		const struct pl_event *event = pl_catalog_event(catalog, i);

		attr.mmap = attr.mmap || has_addresses(event);
		/* To unwind, stock perf looks for a file's tables in its mappings of data. */
		attr.mmap_data |= !!(event->attr.sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_STACK_USER));
		attr.cgroup |= !!(event->attr.sample_type & PERF_SAMPLE_CGROUP);
	}
	attr.mmap2 = attr.mmap;
	attr.build_id = attr.mmap && pl_perf_gives_build_ids();
	attr.inherit = kind != PL_TARGET_ALL;
	attr.enable_on_exec = kind == PL_TARGET_COMMAND;
	perf->sideband.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	pl_perf_set_add(&perf->sideband, "dummy:u", &attr);
}

static bool open_for_tasks(struct pl_perf_events *perf, struct pl_perf_set *set, const GArray *tasks, GError **error)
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
static bool open_for_running(struct pl_perf_events *perf, struct pl_perf_set *set, GError **error)
{
	for (int attempt = 1;; attempt++) {
		g_autoptr(GArray) before = pl_target_all_threads(&perf->config->target);

		if (!open_for_tasks(perf, set, before, error))
			return false;

		g_autoptr(GArray) after = pl_target_all_threads(&perf->config->target);

		if (all_are_among(after, before) || pl_live_interrupted(perf->config))
			return true;
		if (attempt == ATTACH_ATTEMPTS) {
			pl_note(set->notes, "the target kept starting tasks while probelet attached; those of that "
					    "moment may lack samples or names");
			return true;
		}
		g_array_set_size(set->instances, 0);
	}
}

static bool open_set(struct pl_perf_events *perf, struct pl_perf_set *set, pid_t command, GError **error)
{
	const struct pl_target *target = &perf->config->target;
	g_autoptr(GArray) one = g_array_new(FALSE, FALSE, sizeof(pid_t));

	if (!set->events->len)
		return true;
	/* Any thread of the process can map what the target's addresses point to. */
	if (target->kind == PL_TARGET_PROCESSES || (target->kind == PL_TARGET_THREADS && set == &perf->sideband))
		return open_for_running(perf, set, error);
	g_array_append_vals(one, &(pid_t){ target->kind == PL_TARGET_ALL ? PL_EVERY_TASK : command }, 1);
	return open_for_tasks(perf, set, target->ids ?: one, error);
}

/* A tracepoint's record says so in its common_flags. */
static bool is_in_interrupt(const struct pl_catalog *catalog, const struct perf_event_header *record)
{
	const struct pl_event *event = pl_record_event(catalog, record);
	struct pl_item item;

	if (!event || event->attr.type != PERF_TYPE_TRACEPOINT || !pl_record_decode(catalog, record, &item, NULL))
		return false;
	return item.sample.raw_size > COMMON_FLAGS_OFFSET && item.sample.raw[COMMON_FLAGS_OFFSET] & INTERRUPT_FLAGS;
}

/* With -a. An interrupt that lands on probelet is the machine's work, and not its own. */
static bool keep_sample(void *data, struct pl_perf_ring *ring, const struct perf_event_header *record)
{
	const struct pl_perf_events *perf = data;

	return ((const struct pl_perf_sample_head *)record)->pid != perf->self ||
	       is_in_interrupt(perf->samples.catalog, record);
}

bool pl_perf_events_open(struct pl_perf_events *perf, pid_t command, const char *command_name, GError **error)
{
	bool whole_system = perf->config->target.kind == PL_TARGET_ALL;

	perf->command = command;
	perf->command_name = command_name;
	g_clear_pointer(&perf->warm_up, pl_warm_up_end);
	add_sideband_event(perf);
	if (pl_perf_counts_losses()) {
		perf->samples.read_format |= PERF_FORMAT_LOST;
		perf->sideband.read_format |= PERF_FORMAT_LOST;
	} else if (perf->samples.events->len) {
		pl_note(perf->samples.notes, "this kernel does not count the samples that are lost as a run ends");
	}
	if (!pl_make_rings(perf->config, &perf->samples, &perf->sideband, error) ||
	    !open_set(perf, &perf->samples, command, error) || !open_set(perf, &perf->sideband, command, error) ||
	    !pl_perf_set_catalogue(&perf->samples, error) || !pl_perf_set_catalogue(&perf->sideband, error))
		return false;
	for (guint i = 0; whole_system && i < perf->samples.rings->len; i++) {
		struct pl_perf_ring *ring = perf->samples.rings->pdata[i];

		ring->keep = keep_sample;
		ring->keep_data = perf;
	}
	perf->hotplug = pl_hotplug_new(&perf->samples, &perf->sideband, whole_system);
	return true;
}

static u64 ring_bytes(const struct pl_perf_set *set)
{
	u64 total = 0;

	for (guint i = 0; i < set->rings->len; i++)
		total += ((const struct pl_perf_ring *)set->rings->pdata[i])->size;
	return total;
}

u64 pl_perf_events_ring_bytes(const struct pl_perf_events *perf)
{
	return ring_bytes(&perf->samples) + ring_bytes(&perf->sideband);
}

static void add_feeds(const struct pl_perf_set *set, GPtrArray *feeds, GArray *wake_fds)
{
	for (guint i = 0; i < set->rings->len; i++) {
		struct pl_perf_ring *ring = set->rings->pdata[i];

		g_ptr_array_add(feeds, &ring->feed);
		g_array_append_val(wake_fds, ring->fd);
	}
}

static struct pl_perf_events *events_of(struct pl_producer *producer)
{
	return pl_container_of(producer, struct pl_perf_events, producer);
}

static void list_feeds(struct pl_producer *producer, GPtrArray *feeds, GArray *wake_fds)
{
	struct pl_perf_events *perf = events_of(producer);

	g_ptr_array_add(feeds, &perf->synthetic.feed);
	add_feeds(&perf->sideband, feeds, wake_fds);
	add_feeds(&perf->samples, feeds, wake_fds);
}

static const struct pl_event *first_event(const struct pl_perf_set *set)
{
	return ((const struct pl_perf_event *)set->events->pdata[0])->event;
}

/* Describes what already runs, and starts the events. Those of a command start by themselves, at its exec. */
static void start(struct pl_producer *producer)
{
	struct pl_perf_events *perf = events_of(producer);
	const struct pl_event *event = first_event(&perf->sideband);
	const struct pl_target *target = &perf->config->target;

	perf->is_running = true;
	if (event->attr.mmap)
		pl_describe_kernel(&perf->synthetic, event);
	if (event->attr.cgroup)
		pl_describe_cgroups(&perf->synthetic, event);
	if (target->kind == PL_TARGET_COMMAND) {
		pl_describe_name(&perf->synthetic, event, perf->command, perf->command, perf->command_name);
		return;
	}

	/* In this order, whatever changes during the description is reported. */
	pl_perf_set_enable(&perf->sideband);

	g_autoptr(GArray) processes = pl_target_processes(target);

	for (guint i = 0; i < processes->len && !pl_live_interrupted(perf->config); i++)
		pl_describe_process(&perf->synthetic, event, g_array_index(processes, pid_t, i));
	pl_perf_set_enable(&perf->samples);
}

static void poll_cpus(struct pl_producer *producer, u64 now, struct pl_producer_requests *requests)
{
	struct pl_perf_events *perf = events_of(producer);

	if (perf->is_running)
		pl_hotplug_check(perf->hotplug, now);
}

static void stop(struct pl_producer *producer)
{
	struct pl_perf_events *perf = events_of(producer);

	if (perf->is_running)
		pl_hotplug_check_last(perf->hotplug);
	perf->is_running = false;
	pl_perf_set_disable(&perf->samples);
	pl_perf_set_disable(&perf->sideband);

	u64 now = pl_clock_now();

	for (guint i = 0; i < perf->samples.rings->len; i++) {
		struct pl_perf_ring *ring = perf->samples.rings->pdata[i];
		struct pl_item lost = {
			.kind = PL_ITEM_LOST,
			.sample = { .event = first_event(&perf->samples), .time = now, .cpu = ring->cpu },
		};

		pl_perf_ring_scan(ring);
		lost.count = pl_perf_set_unreported(&perf->samples, ring);
		if (lost.count)
			pl_synthetic_add(&perf->synthetic, &lost);
		if (!ring->may_have_filled)
			perf->dropped_samples += lost.count;
	}
	for (guint i = 0; i < perf->sideband.rings->len; i++) {
		struct pl_perf_ring *ring = perf->sideband.rings->pdata[i];

		pl_perf_ring_scan(ring);
		perf->unreported_task_records += pl_perf_set_unreported(&perf->sideband, ring);
	}
}

static void count(struct pl_producer *producer, GArray *statistics)
{
	const struct pl_perf_events *perf = events_of(producer);
	struct pl_statistic dropped = { PL_STATISTIC_DROPPED_SAMPLES, .count = perf->dropped_samples };
	struct pl_statistic sideband_lost = { PL_STATISTIC_LOST_TASK_RECORDS, .count = perf->unreported_task_records };

	for (guint i = 0; i < perf->sideband.rings->len; i++)
		sideband_lost.count += ((const struct pl_perf_ring *)perf->sideband.rings->pdata[i])->lost;
	pl_statistics_add(statistics, dropped);
	pl_statistics_add(statistics, sideband_lost);
}

void pl_perf_events_init(struct pl_perf_events *perf, const struct pl_live_config *config, struct pl_catalog *catalog,
			 struct pl_notes *notes)
{
	*perf = (struct pl_perf_events){
		.producer = { list_feeds, start, poll_cpus, stop, count },
		.config = config,
		.self = getpid(),
	};
	perf->warm_up = pl_warm_up_perf();
	pl_perf_set_init(&perf->samples, catalog, notes);
	pl_perf_set_init(&perf->sideband, catalog, notes);
	pl_synthetic_init(&perf->synthetic, catalog);
}
