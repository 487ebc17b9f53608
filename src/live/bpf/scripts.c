#include "live/bpf/scripts.h"

#include <bpf/libbpf.h>

#include "base/fd.h"
#include "instance/target_set.h"
#include "base/clock.h"
#include "kernel/rights.h"
#include "kernel/timer.h"
#include "live/bpf/cheap_entries.h"
#include "live/bpf/hot_probes.h"
#include "live/bpf/map_dump.h"
#include "live/bpf/missed_hits.h"
#include "live/bpf/ring.h"
#include "live/bpf/runtime_setup.h"
#include "live/bpf/script_counts.h"
#include "live/synthetic.h"
#include "stream/statistics.h"
#include "object/program_arrays.h"

#define COUNT_MISSES_EVERY (500 * PL_MILLISECOND)
#define MAX_ROWS_BACKLOG (256 * 1024)

struct pl_scripts {
	struct pl_producer producer;
	const struct pl_live_config *config;
	struct pl_probe_env env;
	struct pl_codegen codegen; /* it has a runtime once there is anything to load */
	struct pl_script_set set;
	struct pl_programs programs;
	GPtrArray *map_counters; /* the GArray of descriptors behind each ".event" term of a counter */

	struct pl_script_rings rings;
	struct pl_synthetic synthetic; /* the maps' rows, and the records of missed hits */
	struct ring_buffer *doorbell;
	int map_timer; /* for --interval, or -1 */
	bool is_running;
	struct pl_hot_probes *hot_probes;
	struct pl_missed_hits missed;
	u64 misses_counted;  /* when */
	u64 misses_queued;   /* how many */
	GArray *miss_counts; /* struct pl_statistic: of which kinds */
	u64 skipped_dumps;
	bool maps_are_wanted; /* by pl_scripts_ask_for_maps() */
	u64 maps_queued;      /* when that wish was last met */
};

static struct pl_scripts *scripts_of(struct pl_producer *producer)
{
	return pl_container_of(producer, struct pl_scripts, producer);
}

static int doorbell_fd(const struct pl_scripts *scripts)
{
	return pl_script_map_fd(scripts->codegen.runtime->script, "doorbell");
}

static void list_feeds(struct pl_producer *producer, GPtrArray *feeds, GArray *wake_fds)
{
	struct pl_scripts *scripts = scripts_of(producer);

	if (!scripts->codegen.runtime)
		return;
	for (u32 i = 0; i < scripts->rings.count; i++)
		g_ptr_array_add(feeds, &scripts->rings.rings[i].feed);
	g_ptr_array_add(feeds, &scripts->synthetic.feed);
	g_array_append_vals(wake_fds, &(int){ doorbell_fd(scripts) }, 1);
	if (scripts->map_timer >= 0)
		g_array_append_val(wake_fds, scripts->map_timer);
	for (guint i = 0; i < scripts->programs.all->len; i++) {
		const struct pl_live_program *program = scripts->programs.all->pdata[i];

		if (program->attachment.wake_fd >= 0)
			g_array_append_val(wake_fds, program->attachment.wake_fd);
	}
}

/* One word of shared memory turns every probe on or off at once. */
static void admit(struct pl_scripts *scripts, u32 flags)
{
	__atomic_store_n(&scripts->codegen.runtime->state->admitted_flags, flags, __ATOMIC_SEQ_CST);
}

static void start(struct pl_producer *producer)
{
	struct pl_scripts *scripts = scripts_of(producer);

	if (!scripts->codegen.runtime)
		return;
	scripts->is_running = true;

	u64 now = pl_clock_now();

	for (guint i = 0; i < scripts->set.dumps->len; i++)
		((struct pl_map_dump *)scripts->set.dumps->pdata[i])->start_time = now;
	pl_missed_hits_start(&scripts->missed, &scripts->programs, &scripts->codegen);
	scripts->hot_probes = pl_hot_probes_new(&scripts->programs, &scripts->codegen.counters);
	pl_programs_start(&scripts->programs);
	/* BEGIN() may have called stop(). */
	if (!scripts->codegen.runtime->state->stopped)
		admit(scripts, PL_TASK_ROOT_TARGET);
	if (scripts->map_timer >= 0)
		pl_timer_start(scripts->map_timer, scripts->config->interval_ns);
}

void pl_scripts_put_maps(struct pl_scripts *scripts, struct pl_buffer *records)
{
	u64 now = pl_clock_now();

	for (guint i = 0; i < scripts->set.dumps->len; i++) {
		g_autoptr(GError) error = NULL;

		if (!pl_map_dump_write(scripts->set.dumps->pdata[i], now, records, &error))
			pl_note(scripts->env.notes, "%s", error->message);
	}
}

void pl_scripts_ask_for_maps(struct pl_scripts *scripts)
{
	scripts->maps_are_wanted = scripts->set.dumps->len;
}

bool pl_scripts_have_given_maps(const struct pl_scripts *scripts, u64 reached)
{
	return !scripts->maps_are_wanted && reached > scripts->maps_queued;
}

static void queue_maps_if_wanted(struct pl_scripts *scripts)
{
	if (!scripts->maps_are_wanted)
		return;
	pl_scripts_put_maps(scripts, &scripts->synthetic.records);
	scripts->maps_are_wanted = false;
	scripts->maps_queued = pl_clock_now();
}

/* A record of losses needs an event. A script with neither events nor maps has only the statistics. */
static const struct pl_event *any_event(const struct pl_scripts *scripts)
{
	if (scripts->codegen.channels->len)
		return ((struct pl_channel *)scripts->codegen.channels->pdata[0])->event;
	if (scripts->set.dumps->len)
		return ((struct pl_map_dump *)scripts->set.dumps->pdata[0])->event;
	return NULL;
}

/* Queues a record of what was missed since the last one. The kernel does not say on which CPU it skipped a hit. */
static void queue_missed_hits(struct pl_scripts *scripts)
{
	g_array_set_size(scripts->miss_counts, 0);

	u64 total = pl_missed_hits_count(&scripts->missed, scripts->miss_counts);

	scripts->misses_counted = pl_clock_now();
	if (total <= scripts->misses_queued || !any_event(scripts))
		return;

	const struct pl_item lost = {
		.kind = PL_ITEM_LOST,
		.count = total - scripts->misses_queued,
		.sample = { .event = any_event(scripts), .time = scripts->misses_counted, .cpu = PL_NO_CPU },
	};

	scripts->misses_queued = total;
	pl_synthetic_add(&scripts->synthetic, &lost);
}

/* Rows that the reader cannot keep up with must not pile up. */
static void queue_maps_if_due(struct pl_scripts *scripts)
{
	u64 periods = scripts->map_timer >= 0 ? pl_timer_take_periods(scripts->map_timer) : 0;

	if (periods && pl_synthetic_backlog(&scripts->synthetic) <= MAX_ROWS_BACKLOG) {
		pl_scripts_put_maps(scripts, &scripts->synthetic.records);
		periods--;
	}
	if (scripts->set.dumps->len)
		scripts->skipped_dumps += periods;
}

static void do_what_is_due(struct pl_scripts *scripts, u64 now)
{
	pl_programs_poll(&scripts->programs);
	queue_maps_if_due(scripts);
	queue_maps_if_wanted(scripts);
	if (now >= scripts->misses_counted + COUNT_MISSES_EVERY) {
		queue_missed_hits(scripts);
		pl_hot_probes_look(scripts->hot_probes, false);
	}
}

static void poll_scripts(struct pl_producer *producer, u64 now, struct pl_producer_requests *requests)
{
	struct pl_scripts *scripts = scripts_of(producer);

	if (!scripts->codegen.runtime)
		return;

	struct pl_runtime_state *state = scripts->codegen.runtime->state;

	ring_buffer__consume(scripts->doorbell);
	if (scripts->is_running)
		do_what_is_due(scripts, now);
	requests->stop = __atomic_load_n(&state->stopped, __ATOMIC_ACQUIRE);
	requests->snapshots = __atomic_exchange_n(&state->snapshots, 0, __ATOMIC_SEQ_CST);
	/* The time is 0 when the last poll took it, between a call's two stores. */
	if (requests->snapshots)
		requests->snapshot_time =
			__atomic_exchange_n(&state->snapshot_time, 0, __ATOMIC_SEQ_CST) ?: pl_clock_now();
}

static void stop(struct pl_producer *producer)
{
	struct pl_scripts *scripts = scripts_of(producer);

	if (!scripts->is_running)
		return;
	scripts->is_running = false;
	admit(scripts, 0);
	pl_programs_stop(&scripts->programs);
	/* First, because reading the maps makes the kernel skip more. */
	queue_missed_hits(scripts);
	pl_scripts_put_maps(scripts, &scripts->synthetic.records);
	pl_hot_probes_look(scripts->hot_probes, true);
}

static void count(struct pl_producer *producer, GArray *statistics)
{
	struct pl_scripts *scripts = scripts_of(producer);

	if (!scripts->missed.programs)
		return;
	g_array_append_vals(statistics, scripts->miss_counts->data, scripts->miss_counts->len);
	pl_statistics_add(statistics,
			  (struct pl_statistic){ PL_STATISTIC_SKIPPED_DUMPS, .count = scripts->skipped_dumps });
	if (scripts->config->stats)
		pl_count_costs(&scripts->programs, &scripts->codegen.counters, statistics);
	pl_count_drops(&scripts->set, statistics);
	pl_count_returns(&scripts->set, &scripts->programs, statistics);
}

static void init_set(struct pl_scripts *scripts, struct pl_catalog *catalog)
{
	const struct pl_live_config *config = scripts->config;

	pl_codegen_init(&scripts->codegen, catalog);
	scripts->codegen.preemption = &scripts->env.preemption;
	scripts->codegen.measure = config->stats;
	scripts->codegen.allow_unsafe = config->allow_unsafe;
	pl_script_set_init(&scripts->set, config, &scripts->codegen, &scripts->env);
	pl_programs_init(&scripts->programs, config, &scripts->env);
}

struct pl_scripts *pl_scripts_new(const struct pl_live_config *config, struct pl_catalog *catalog,
				  struct pl_tracefs *tracefs, struct pl_notes *notes)
{
	const struct pl_target *target = &config->target;
	struct pl_scripts *scripts = g_new(struct pl_scripts, 1);

	*scripts = (struct pl_scripts){
		.producer = { list_feeds, start, poll_scripts, stop, count },
		.config = config,
		.env = {
			.tracefs = tracefs,
			.types = catalog->types,
			.notes = notes,
			.pids = target->ids ? g_array_ref(target->ids) : g_array_new(false, false, sizeof(pid_t)),
			.command = target->kind == PL_TARGET_COMMAND ? target->command[0] : NULL,
			.all_tasks = target->kind == PL_TARGET_ALL,
			.allow_unsafe = config->allow_unsafe,
			.stop = config->requests ? &config->requests->stop : NULL,
		},
		.map_counters = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
		.map_timer = -1,
		.miss_counts = g_array_new(false, false, sizeof(struct pl_statistic)),
	};
	init_set(scripts, catalog);
	pl_synthetic_init(&scripts->synthetic, catalog);
	return scripts;
}

void pl_scripts_free(struct pl_scripts *scripts)
{
	ring_buffer__free(scripts->doorbell);
	pl_close(&scripts->map_timer);
	pl_script_rings_clear(&scripts->rings);
	pl_synthetic_clear(&scripts->synthetic);
	pl_missed_hits_clear(&scripts->missed);
	pl_hot_probes_free(scripts->hot_probes);
	pl_programs_clear(&scripts->programs);
	pl_script_set_clear(&scripts->set);
	g_ptr_array_unref(scripts->map_counters);
	g_array_unref(scripts->miss_counts);
	pl_codegen_clear(&scripts->codegen);
	pl_probe_env_end_setup(&scripts->env);
	g_array_unref((GArray *)scripts->env.pids);
	g_clear_pointer(&scripts->env.stray_semaphores, g_array_unref);
	g_free(scripts);
}

struct pl_script_set *pl_scripts_set(struct pl_scripts *scripts)
{
	return &scripts->set;
}

struct pl_producer *pl_scripts_producer(struct pl_scripts *scripts)
{
	return &scripts->producer;
}

bool pl_scripts_load(struct pl_scripts *scripts, GError **error)
{
	struct pl_programs *programs = &scripts->programs;

	if (!pl_script_set_complete(&scripts->set, error))
		return false;
	if (!scripts->set.instances->len)
		return true;
	pl_instances_move_entries(scripts->set.instances);
	if (!pl_programs_list(programs, scripts->set.instances, error) ||
	    !pl_runtime_set_up(&scripts->set, programs, error))
		return false;
	if (!pl_programs_link(programs, error) || !pl_counters_create(&scripts->codegen.counters, error))
		return false;
	for (guint i = 0; i < scripts->set.instances->len; i++) {
		const struct pl_instance *instance = scripts->set.instances->pdata[i];

		if (instance->script && !pl_script_renew_program_arrays(instance->script, error))
			return false;
	}
	return pl_programs_load(programs, error);
}

void pl_scripts_start_over(struct pl_scripts *scripts)
{
	struct pl_catalog *catalog = scripts->codegen.catalog;

	pl_programs_clear(&scripts->programs);
	pl_script_set_clear(&scripts->set);
	pl_codegen_clear(&scripts->codegen);
	init_set(scripts, catalog);
}

/* Puts counters and programs into the maps that are to hold them. */
static bool fill_maps(struct pl_scripts *scripts, struct pl_counter_opener opener, GError **error)
{
	const struct pl_script_set *set = &scripts->set;

	for (guint i = 0; i < set->instances->len && !pl_live_interrupted(scripts->config); i++) {
		const struct pl_instance *instance = set->instances->pdata[i];

		if (!instance->script)
			continue;
		if (!pl_map_terms_bind_counters(instance, set->outputs, opener, scripts->map_counters, error) ||
		    !pl_programs_link_tail_calls(&scripts->programs, instance->script, error))
			return false;
	}
	return true;
}

static bool mark_target(struct pl_scripts *scripts, pid_t command, GError **error)
{
	const GArray *ids = scripts->env.pids;

	if (scripts->config->target.kind == PL_TARGET_COMMAND)
		return pl_runtime_mark_tasks(scripts->codegen.runtime, &command, 1, PL_TASK_PENDING, error);
	return pl_runtime_mark_tasks(scripts->codegen.runtime, (const pid_t *)(void *)ids->data, ids->len,
				     PL_TASK_ROOT_TARGET, error);
}

/* The doorbell's records say nothing but "wake up". */
static int ignore_record(void *context, void *data, size_t size)
{
	return 0;
}

static bool open_wakers(struct pl_scripts *scripts)
{
	scripts->doorbell = ring_buffer__new(doorbell_fd(scripts), ignore_record, NULL, NULL);
	if (!scripts->doorbell)
		return false;
	if (!scripts->config->interval_ns)
		return true;
	scripts->map_timer = pl_timer_new();
	return scripts->map_timer >= 0;
}

bool pl_scripts_attach(struct pl_scripts *scripts, pid_t command, struct pl_counter_opener opener, GError **error)
{
	if (!scripts->codegen.runtime) {
		pl_probe_env_end_setup(&scripts->env);
		return true;
	}
	scripts->env.command_pid = scripts->env.command ? command : 0;
	if (!fill_maps(scripts, opener, error) || !mark_target(scripts, command, error) ||
	    !pl_programs_attach(&scripts->programs, error))
		return false;
	pl_probe_env_end_setup(&scripts->env);
	scripts->codegen.runtime->kernel_btf = NULL;
	if (!open_wakers(scripts))
		return pl_fail_kernel(error, errno, "cannot set up the scripts' wake-ups");
	if (!pl_codegen_uses_rings(&scripts->codegen))
		return true;
	return pl_script_rings_map(&scripts->rings, &scripts->codegen, error);
}

/* A store to shared memory, because a system call here would be seen to return. */
void pl_scripts_join(struct pl_scripts *scripts)
{
	u32 running = PL_TASK_ROOT_TARGET;

	if (scripts->codegen.runtime)
		__atomic_compare_exchange_n(&scripts->codegen.runtime->state->admitted_flags, &running,
					    PL_TASK_ROOT_TARGET | PL_TASK_PENDING, false, __ATOMIC_SEQ_CST,
					    __ATOMIC_SEQ_CST);
}

u64 pl_scripts_missed_hits(const struct pl_scripts *scripts)
{
	return scripts->misses_queued;
}
