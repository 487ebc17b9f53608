/* The scripts' part in a running session: wake-ups, timers, maps, and the account of what was missed. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/fd.h"
#include "kernel/clock.h"
#include "kernel/rights.h"
#include "live/bpf/map_dump.h"
#include "live/bpf/scripts_private.h"

#define COUNT_EVERY (500 * PL_MILLISECOND)

static int ignore_ring(void *context, void *data, size_t size)
{
	return 0;
}

static bool wake_for(struct pl_scripts *scripts, int fd)
{
	return fd >= 0 && !epoll_ctl(scripts->wake_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

static bool add_timer(struct pl_scripts *scripts, u64 period, const struct pl_site *site)
{
	struct pl_timer_use timer = { timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC), period, site };

	g_array_append_val(scripts->timers, timer);
	return wake_for(scripts, timer.fd);
}

static bool open_wakers(struct pl_scripts *scripts)
{
	int doorbell = pl_script_map_fd(scripts->codegen.runtime->script, "doorbell");

	scripts->wake_fd = epoll_create1(EPOLL_CLOEXEC);
	scripts->doorbell = ring_buffer__new(doorbell, ignore_ring, NULL, NULL);
	if (!scripts->doorbell || !wake_for(scripts, doorbell))
		return false;
	for (guint i = 0; i < scripts->sites->len; i++) {
		const struct pl_site *site = ((struct pl_live_site *)scripts->sites->pdata[i])->wrapped.site;

		if (site->timer_ns && !add_timer(scripts, site->timer_ns, site))
			return false;
	}
	return !scripts->config->interval_ns || add_timer(scripts, scripts->config->interval_ns, NULL);
}

bool pl_scripts_open_rounds(struct pl_scripts *scripts, GError **error)
{
	if (!open_wakers(scripts))
		return pl_fail_kernel(error, errno, "cannot set up the scripts' wake-ups");
	return !scripts->codegen.channels->len || pl_script_rings_map(&scripts->rings, &scripts->codegen, error);
}

void pl_scripts_close_rounds(struct pl_scripts *scripts)
{
	for (guint i = 0; i < scripts->timers->len; i++)
		pl_close(&g_array_index(scripts->timers, struct pl_timer_use, i).fd);
	g_array_unref(scripts->timers);
	ring_buffer__free(scripts->doorbell);
	pl_close(&scripts->wake_fd);
	pl_script_rings_clear(&scripts->rings);
	pl_synthetic_clear(&scripts->made);
	pl_missed_hits_clear(&scripts->missed);
}

void pl_scripts_feeds(struct pl_scripts *scripts, GPtrArray *feeds)
{
	for (u32 i = 0; i < scripts->rings.count; i++)
		g_ptr_array_add(feeds, &scripts->rings.rings[i].feed);
	g_ptr_array_add(feeds, &scripts->made.feed);
}

int pl_scripts_wake_fd(const struct pl_scripts *scripts)
{
	return scripts->wake_fd;
}

void pl_scripts_start(struct pl_scripts *scripts)
{
	if (!scripts->codegen.runtime)
		return;
	scripts->is_running = true;
	pl_missed_hits_start(scripts);
	__atomic_store_n(&scripts->codegen.runtime->state->admitted, PL_TASK_NAMED, __ATOMIC_SEQ_CST);
	for (guint i = 0; i < scripts->timers->len; i++) {
		const struct pl_timer_use *timer = &g_array_index(scripts->timers, struct pl_timer_use, i);
		struct timespec period = { (time_t)(timer->period / PL_SECOND), (long)(timer->period % PL_SECOND) };

		timerfd_settime(timer->fd, 0, &(struct itimerspec){ period, period }, NULL);
	}
}

/* A store to shared memory, because a system call here would be seen to return. */
void pl_scripts_join(struct pl_scripts *scripts)
{
	u32 running = PL_TASK_NAMED;

	if (scripts->codegen.runtime)
		__atomic_compare_exchange_n(&scripts->codegen.runtime->state->admitted, &running,
					    PL_TASK_NAMED | PL_TASK_PENDING, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static void queue_maps(struct pl_scripts *scripts, u64 now)
{
	for (guint i = 0; i < scripts->dumps->len; i++) {
		g_autoptr(GError) error = NULL;

		if (!pl_map_dump_write(scripts->dumps->pdata[i], now, &scripts->made.records, &error))
			pl_note(scripts->notes, "%s", error->message);
	}
}

static void queue_filtered_counts(struct pl_scripts *scripts, u64 now)
{
	for (guint i = 0; i < scripts->codegen.channels->len; i++) {
		struct pl_channel *channel = scripts->codegen.channels->pdata[i];
		struct pl_item item = { .kind = PL_ITEM_FILTERED, .sample = { .event = channel->event, .time = now } };

		item.count =
			pl_counter_read(&scripts->codegen.counters, channel->filtered) - channel->filtered_reported;
		channel->filtered_reported += item.count;
		if (item.count)
			pl_synthetic_add(&scripts->made, &item);
	}
}

/* A probe runs once for each period that has passed, so that a late reader does not change its count. */
static void run_timers(struct pl_scripts *scripts)
{
	for (guint i = 0; i < scripts->timers->len; i++) {
		const struct pl_timer_use *timer = &g_array_index(scripts->timers, struct pl_timer_use, i);
		u64 periods;

		if (read(timer->fd, &periods, sizeof(periods)) != sizeof(periods))
			continue;
		if (!timer->site)
			queue_maps(scripts, pl_clock_now());
		for (; timer->site && periods; periods--) {
			LIBBPF_OPTS(bpf_test_run_opts, options);

			if (bpf_prog_test_run_opts(timer->site->program_fd, &options))
				pl_note(scripts->notes, "cannot run %s: %s", timer->site->name, g_strerror(errno));
		}
	}
}

void pl_scripts_begin_round(struct pl_scripts *scripts, struct pl_script_requests *requests)
{
	if (!scripts->doorbell)
		return;

	struct pl_runtime_state *state = scripts->codegen.runtime->state;

	ring_buffer__consume(scripts->doorbell);
	if (scripts->is_running)
		run_timers(scripts);
	if (pl_clock_now() - scripts->counted >= COUNT_EVERY) {
		scripts->counted = pl_clock_now();
		queue_filtered_counts(scripts, scripts->counted);
		if (scripts->is_running)
			pl_missed_hits_queue(scripts, scripts->counted);
	}
	requests->stop = __atomic_load_n(&state->stopped, __ATOMIC_ACQUIRE);
	requests->snapshots = __atomic_exchange_n(&state->snapshots, 0, __ATOMIC_SEQ_CST);
	if (requests->snapshots)
		requests->snapshot_time =
			__atomic_exchange_n(&state->snapshot_time, 0, __ATOMIC_SEQ_CST) ?: pl_clock_now();
}

static void note_cost(const struct pl_scripts *scripts, const struct pl_live_site *live)
{
	const struct pl_counters *counters = &scripts->codegen.counters;
	const struct pl_site *site = live->wrapped.site;
	u64 hits = pl_counter_read(counters, live->wrapped.counters.hits);

	if ((site->program_fd >= 0 || site->syscall) && !site->only_faults_in)
		pl_note(scripts->notes, "%s: %s: %" PRIu64 " hits, %" PRIu64 " ns a hit", site->probe->script_path,
			site->name, hits,
			hits ? pl_counter_read(counters, live->wrapped.counters.nanoseconds) / hits : 0);
}

static void note_counter(const struct pl_scripts *scripts, const struct pl_instance *instance, const char *name,
			 u32 counter, const char *what)
{
	u64 count = pl_counter_read(&scripts->codegen.counters, counter);

	if (count)
		pl_note(scripts->notes, "%s: '%s': %" PRIu64 " %s", instance->script->path, name, count, what);
}

static void note_instance(const struct pl_scripts *scripts, const struct pl_instance *instance)
{
	g_autoptr(GList) declarations = g_hash_table_get_values(instance->declared);

	for (guint i = 0; i < instance->tables->len; i++) {
		const struct pl_table *table = instance->tables->pdata[i];
		g_autofree char *what = g_strdup_printf(
			"updates were dropped, because it is full at %u keys%s; declare it with more",
			table->map->entries,
			table->kind == PL_MAP_KIND_STATS ? " or a value is above the range of s64" : "");

		note_counter(scripts, instance, table->name, table->dropped,
			     table->kind == PL_MAP_KIND_STATS && !table->key
				     ? "values above the range of s64 were dropped"
				     : what);
	}
	for (guint i = 0; i < instance->outputs->len; i++) {
		const struct pl_output *output = instance->outputs->pdata[i];

		note_counter(scripts, instance, output->map->name, output->misrouted,
			     "records were lost, because their slot has no event; see max_entries and .event");
		note_counter(scripts, instance, output->map->name, output->cut,
			     "records were longer than the struct of .type, and were cut");
	}
	for (const GList *item = declarations; item; item = item->next) {
		const struct pl_declared *declared = item->data;

		note_counter(scripts, instance, declared->declaration->text, declared->failed,
			     "starts were not timed, because the kernel had no memory for them");
	}
}

void pl_scripts_stop(struct pl_scripts *scripts)
{
	struct pl_runtime *runtime = scripts->codegen.runtime;

	if (!scripts->is_running)
		return;
	scripts->is_running = false;
	__atomic_store_n(&runtime->state->admitted, 0, __ATOMIC_SEQ_CST);
	/* First, because reading the maps makes the kernel skip more. */
	pl_missed_hits_finish(scripts, pl_clock_now());
	queue_filtered_counts(scripts, pl_clock_now());
	queue_maps(scripts, pl_clock_now());
	for (guint i = 0; scripts->config->stats && i < scripts->sites->len; i++)
		note_cost(scripts, scripts->sites->pdata[i]);
	for (guint i = 0; i < scripts->sources->len; i++)
		note_instance(scripts, ((struct pl_source_script *)scripts->sources->pdata[i])->instance);
	if (runtime->state->unstored_stacks)
		pl_note(scripts->notes,
			"%" PRIu64
			" stacks could not be stored, and show as such: there were too many different ones, or a buffer was full (see -m)",
			runtime->state->unstored_stacks);
	if (runtime->state->unread_arguments)
		pl_note(scripts->notes,
			"%" PRIu64
			" reads of a system call's string or buffer failed, and left its __NAME_val field empty",
			runtime->state->unread_arguments);
	if (runtime->state->cut_arguments)
		pl_note(scripts->notes,
			"%" PRIu64
			" of the system calls' strings were cut: filters and scripts see only %d bytes of a __NAME_val field",
			runtime->state->cut_arguments, PL_ARGUMENT_LIMIT);
}

u64 pl_scripts_missed_hits(const struct pl_scripts *scripts)
{
	return scripts->missed.reported;
}
