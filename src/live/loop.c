#include "live/loop.h"

#include "base/clock.h"
#include "live/holds/holds.h"
#include "live/merge.h"
#include "live/perf/ring.h"
#include "live/synthetic.h"
#include "live/target.h"
#include "live/wakers.h"
#include "stream/statistics.h"
#include "live/stacks/unwinding.h"

/* The longest that a record waits for its round, while the rings are too empty to wake anyone. */
#define ROUND_EVERY (40 * PL_MILLISECOND)
#define FIRST_ROUND_AFTER (2 * PL_MILLISECOND)
/* With copied stacks, for what a round has held back: the mapping of an interpreter must be acted on at once. */
#define QUICK_ROUND_EVERY (3 * PL_MILLISECOND)
#define COUNT_FILTERED_EVERY (500 * PL_MILLISECOND)
#define COUNT_STATISTICS_EVERY PL_SECOND
#define CHECK_TARGETS_EVERY (100 * PL_MILLISECOND)

enum state {
	NOT_STARTED,
	RUNNING,
	LAST_ROUND,  /* the producers have stopped */
	LAST_COUNTS, /* only the counts of filtered events are left */
};

struct pl_loop {
	const struct pl_live_config *config;
	const struct pl_catalog *catalog;
	struct pl_child *child;
	struct pl_sample_filters *filters;
	struct pl_notes *notes;

	GPtrArray *producers;
	GPtrArray *feeds;
	struct pl_wakers wakers; /* the child's comes first */
	struct pl_target_watch *targets;
	struct pl_synthetic filtered_counts;
	struct pl_merge merge;
	struct pl_unwinding *unwinding; /* may be NULL */
	struct pl_holds *holds;		/* may be NULL */
	bool filters_here;		/* and not only in the kernel */

	pl_snapshot_fn on_snapshot;
	void *snapshot_data;
	sig_atomic_t snapshot_requests;
	pl_stop_fn on_stop;
	void *stop_data;

	enum state state;
	bool is_idle; /* the loop has said so, and waits at the next call */
	/* When each was last done. */
	u64 round_time, targets_checked, filtered_counted, statistics_counted;
	struct pl_loop_outcome outcome;
};

struct pl_loop *pl_loop_new(const struct pl_live_config *config, const struct pl_catalog *catalog,
			    struct pl_child *child, struct pl_sample_filters *filters, struct pl_notes *notes)
{
	struct pl_loop *loop = g_new(struct pl_loop, 1);

	*loop = (struct pl_loop){
		.config = config,
		.catalog = catalog,
		.child = child,
		.filters = filters,
		.notes = notes,
		.producers = g_ptr_array_new(),
		.feeds = g_ptr_array_new(),
		.targets = pl_target_watch_new(&config->target),
		.outcome.statistics = g_array_new(false, false, sizeof(struct pl_statistic)),
	};
	pl_wakers_init(&loop->wakers);
	pl_synthetic_init(&loop->filtered_counts, catalog);
	return loop;
}

void pl_loop_free(struct pl_loop *loop)
{
	pl_merge_clear(&loop->merge);
	pl_synthetic_clear(&loop->filtered_counts);
	g_ptr_array_unref(loop->producers);
	g_ptr_array_unref(loop->feeds);
	pl_wakers_clear(&loop->wakers);
	pl_target_watch_free(loop->targets);
	g_array_unref(loop->outcome.statistics);
	g_free(loop);
}

void pl_loop_set_producers(struct pl_loop *loop, struct pl_producer *const *producers, guint count)
{
	g_autoptr(GArray) fds = g_array_new(false, false, sizeof(int));
	int child_fd = loop->child ? pl_child_fd(loop->child) : -1;

	g_array_append_val(fds, child_fd);
	for (guint i = 0; i < count; i++) {
		g_ptr_array_add(loop->producers, producers[i]);
		producers[i]->list_feeds(producers[i], loop->feeds, fds);
	}
	g_ptr_array_add(loop->feeds, &loop->filtered_counts.feed);
	pl_merge_init(&loop->merge, loop->feeds);
	for (guint i = 0; i < fds->len; i++)
		pl_wakers_add(&loop->wakers, g_array_index(fds, int, i));
	loop->filters_here = pl_sample_filters_need_records(loop->filters);
}

void pl_loop_set_unwinding(struct pl_loop *loop, struct pl_unwinding *unwinding)
{
	loop->unwinding = unwinding;
}

void pl_loop_set_holds(struct pl_loop *loop, struct pl_holds *holds)
{
	loop->holds = holds;
}

bool pl_loop_start(struct pl_loop *loop, GError **error)
{
	if (loop->state != NOT_STARTED)
		return true;
	if (!pl_target_check_same(loop->targets, error))
		return false;
	loop->state = RUNNING;
	for (guint i = 0; i < loop->producers->len; i++) {
		struct pl_producer *producer = loop->producers->pdata[i];

		/* An earlier producer may take long to describe the running tasks, which is no part of the run. */
		loop->outcome.start_time = loop->round_time = pl_clock_now();
		if (pl_live_interrupted(loop->config))
			return true;
		producer->start(producer);
	}
	loop->outcome.was_started = true;
	if (!loop->child)
		return true;
	return pl_child_release(loop->child, error);
}

const struct pl_loop_outcome *pl_loop_outcome(const struct pl_loop *loop)
{
	return &loop->outcome;
}

int pl_loop_fd(struct pl_loop *loop, GError **error)
{
	return pl_wakers_share(&loop->wakers, ROUND_EVERY, error);
}

static void count_steps(struct pl_loop *loop)
{
	if (loop->unwinding)
		pl_unwinding_count(loop->unwinding, loop->outcome.statistics);
	if (loop->holds)
		pl_holds_count(loop->holds, loop->outcome.statistics);
}

static void count_statistics(struct pl_loop *loop)
{
	loop->statistics_counted = pl_clock_now();
	g_array_set_size(loop->outcome.statistics, 0);
	for (guint i = loop->producers->len; i-- > 0;) {
		struct pl_producer *producer = loop->producers->pdata[i];

		producer->count(producer, loop->outcome.statistics);
	}
	if (loop->state == RUNNING)
		count_steps(loop);
}

const GArray *pl_loop_count(struct pl_loop *loop)
{
	if (loop->state == RUNNING)
		count_statistics(loop);
	return loop->outcome.statistics;
}

void pl_loop_stop(struct pl_loop *loop)
{
	loop->outcome.was_stopped = true;
}

u64 pl_loop_reached(const struct pl_loop *loop)
{
	return loop->holds ? pl_holds_reached(loop->holds) : loop->merge.horizon;
}

void pl_loop_on_snapshot(struct pl_loop *loop, pl_snapshot_fn on_snapshot, void *data)
{
	loop->on_snapshot = on_snapshot;
	loop->snapshot_data = data;
}

void pl_loop_on_stop(struct pl_loop *loop, pl_stop_fn on_stop, void *data)
{
	loop->on_stop = on_stop;
	loop->stop_data = data;
}

static void trigger_snapshots(struct pl_loop *loop, u64 time, u64 count)
{
	if (count && loop->on_snapshot)
		loop->on_snapshot(loop->snapshot_data, time, count);
	else if (count)
		pl_note(loop->notes, "snapshot() and SIGUSR2 save nothing without 'record --flight SIZE'");
}

static void poll_producers(struct pl_loop *loop, u64 now)
{
	sig_atomic_t signals = loop->config->requests ? loop->config->requests->snapshots : 0;

	for (guint i = 0; i < loop->producers->len; i++) {
		struct pl_producer *producer = loop->producers->pdata[i];
		struct pl_producer_requests requests = { 0 };

		producer->poll(producer, now, &requests);
		loop->outcome.was_stopped |= requests.stop;
		trigger_snapshots(loop, requests.snapshot_time, requests.snapshots);
	}
	trigger_snapshots(loop, now, signals - loop->snapshot_requests);
	loop->snapshot_requests = signals;
}

static u64 deadline(const struct pl_loop *loop)
{
	return loop->config->timeout_ns ? loop->outcome.start_time + loop->config->timeout_ns : UINT64_MAX;
}

static u64 time_between_rounds(const struct pl_loop *loop)
{
	/* The first rounds come sooner, so that a command's first events show at once. */
	if (!loop->unwinding)
		return CLAMP((loop->round_time - loop->outcome.start_time) / 2, FIRST_ROUND_AFTER, ROUND_EVERY);
	if (!loop->merge.horizon)
		return 0;
	return loop->merge.has_held_back ? QUICK_ROUND_EVERY : ROUND_EVERY;
}

static void wait_for_round(struct pl_loop *loop)
{
	u64 now = pl_clock_now();
	u64 due = MIN(loop->round_time + time_between_rounds(loop), deadline(loop));
	bool is_ending = loop->outcome.was_stopped || pl_live_interrupted(loop->config);

	pl_wakers_wait(&loop->wakers, is_ending || due < now ? 0 : due - now);
}

static bool target_has_ended(struct pl_loop *loop, u64 now)
{
	if (pl_wakers_first_is_ready(&loop->wakers))
		return true;
	if (now - loop->targets_checked < CHECK_TARGETS_EVERY)
		return false;
	loop->targets_checked = now;
	return pl_target_has_ended(loop->targets, &loop->outcome.targets_gone);
}

static void queue_filtered_counts(struct pl_loop *loop, u64 now)
{
	loop->filtered_counted = now;
	for (guint i = 0; i < loop->catalog->events->len; i++) {
		struct pl_item item = {
			.kind = PL_ITEM_FILTERED,
			.sample = { .event = pl_catalog_event(loop->catalog, i), .time = now },
		};

		item.count = pl_sample_filters_take_count(loop->filters, item.sample.event);
		if (loop->holds)
			item.count += pl_holds_take_count(loop->holds, item.sample.event);
		if (item.count)
			pl_synthetic_add(&loop->filtered_counts, &item);
	}
}

/* The filters, the unwinding and the holds can be asked only when every record has been through them. */
static void begin_last_counts(struct pl_loop *loop)
{
	loop->state = LAST_COUNTS;
	count_steps(loop);
	pl_statistics_say(loop->outcome.statistics, loop->notes);
	queue_filtered_counts(loop, pl_clock_now());
	pl_merge_begin_round(&loop->merge, UINT64_MAX, UINT64_MAX);
}

static void begin_last_round(struct pl_loop *loop)
{
	loop->state = LAST_ROUND;
	for (guint i = loop->producers->len; i-- > 0;) {
		struct pl_producer *producer = loop->producers->pdata[i];

		producer->stop(producer);
	}
	count_statistics(loop);
	if (loop->on_stop)
		loop->on_stop(loop->stop_data, loop->outcome.statistics);
	poll_producers(loop, pl_clock_now());
	if (loop->child && loop->outcome.was_started && !pl_live_command_knows(loop->config))
		pl_child_terminate(loop->child);
	pl_merge_begin_round(&loop->merge, UINT64_MAX, UINT64_MAX);
}

static void begin_round(struct pl_loop *loop)
{
	wait_for_round(loop);

	u64 now = pl_clock_now();
	bool has_ended = target_has_ended(loop, now);

	loop->round_time = now;
	poll_producers(loop, now);
	loop->outcome.was_stopped |= !has_ended && now >= deadline(loop);
	if (has_ended || loop->outcome.was_stopped || pl_live_interrupted(loop->config)) {
		begin_last_round(loop);
		return;
	}
	if (now - loop->filtered_counted >= COUNT_FILTERED_EVERY)
		queue_filtered_counts(loop, now);
	if (now >= loop->statistics_counted + COUNT_STATISTICS_EVERY)
		count_statistics(loop);
	/* What is later than the requests waits, so that a snapshot is heard of before anything that follows it. */
	pl_merge_begin_round(&loop->merge, pl_clock_now(), now);
}

static void count_gaps(struct pl_loop *loop, const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_LOST)
		loop->outcome.lost += ((const struct pl_lost_record *)record)->count;
	if (record->type == PERF_RECORD_THROTTLE)
		loop->outcome.throttled++;
}

/* PL_NEXT_RECORD means that a new round has begun. */
static G_GNUC_NO_INLINE enum pl_next after_round(struct pl_loop *loop, GError **error)
{
	if (!pl_loop_start(loop, error))
		return PL_NEXT_ERROR;
	if (loop->state == LAST_COUNTS)
		return PL_NEXT_END;
	if (loop->state == LAST_ROUND) {
		begin_last_counts(loop);
		return PL_NEXT_RECORD;
	}
	loop->is_idle = !loop->is_idle;
	if (loop->is_idle)
		return PL_NEXT_IDLE;
	begin_round(loop);
	return PL_NEXT_RECORD;
}

/* These two give NULL at the round's end. */
static inline const struct perf_event_header *next_filtered(struct pl_loop *loop)
{
	for (;;) {
		const struct perf_event_header *record = loop->unwinding
								 ? pl_unwinding_next(loop->unwinding, &loop->merge)
								 : pl_merge_next(&loop->merge);

		if (!record || !loop->filters_here || pl_sample_filters_keep(loop->filters, record))
			return record;
	}
}

static G_GNUC_NO_INLINE const struct perf_event_header *next_released(struct pl_loop *loop)
{
	for (;;) {
		const struct perf_event_header *record = pl_holds_next(loop->holds);

		if (record)
			return record;
		record = next_filtered(loop);
		if (!record)
			break;
		if (pl_holds_take(loop->holds, record))
			return record;
	}
	if (loop->state == LAST_ROUND)
		pl_holds_finish(loop->holds);
	pl_holds_reach(loop->holds, loop->merge.horizon);
	return pl_holds_next(loop->holds);
}

enum pl_next pl_loop_next(struct pl_loop *loop, const struct perf_event_header **record, GError **error)
{
	for (;;) {
		*record = loop->holds ? next_released(loop) : next_filtered(loop);
		if (G_LIKELY(*record))
			break;

		enum pl_next next = after_round(loop, error);

		if (next != PL_NEXT_RECORD)
			return next;
	}
	if (G_UNLIKELY((*record)->type != PERF_RECORD_SAMPLE))
		count_gaps(loop, *record);
	return PL_NEXT_RECORD;
}
