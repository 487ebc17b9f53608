/* A running session. It waits, gives what has arrived in one round of the merge, and waits again. */
#include <poll.h>
#include <sys/resource.h>

#include "kernel/clock.h"
#include "kernel/sysfile.h"
#include "live/perf/hotplug.h"
#include "live/session_private.h"
#include "live/target.h"

/* The longest that a record waits for its round, while the rings are too empty to wake anyone. */
#define ROUND_EVERY (40 * PL_MILLISECOND)
#define COUNT_FILTERED_EVERY (500 * PL_MILLISECOND)
#define CHECK_TARGETS_EVERY (100 * PL_MILLISECOND)
/* How long a command has to exit after it was told to. */
#define GRACE_MILLISECONDS 2000
#define SIGNAL_STATUS 128

bool pl_session_start(struct pl_session *session, GError **error)
{
	if (session->state != PL_SESSION_NOT_STARTED)
		return true;
	session->state = PL_SESSION_RUNNING;
	if (!pl_live_interrupted(session->config))
		pl_perf_events_start(&session->perf, pl_session_command(session),
				     session->child ? pl_child_name(session->child) : NULL);
	session->started = session->round_time = pl_clock_now();
	if (pl_live_interrupted(session->config))
		return true;
	pl_scripts_start(session->scripts);
	session->was_started = true;
	return !session->child || pl_child_release(session->child, error);
}

void pl_session_stop(struct pl_session *session)
{
	session->was_stopped = true;
}

u64 pl_session_reached(const struct pl_session *session)
{
	return session->merge.horizon;
}

void pl_session_on_snapshot(struct pl_session *session, pl_snapshot_fn on_snapshot, void *data)
{
	session->on_snapshot = on_snapshot;
	session->snapshot_data = data;
}

static void trigger_snapshots(struct pl_session *session, u64 time, u64 count)
{
	if (count && session->on_snapshot)
		session->on_snapshot(session->snapshot_data, time, count);
	else if (count)
		pl_note(session->notes, "snapshot() and SIGUSR2 save nothing without 'record --flight SIZE'");
}

static void take_requests(struct pl_session *session, u64 now)
{
	struct pl_script_requests scripts = { 0 };
	sig_atomic_t signals = session->config->requests ? session->config->requests->snapshots : 0;

	pl_scripts_begin_round(session->scripts, &scripts);
	session->was_stopped |= scripts.stop;
	trigger_snapshots(session, scripts.snapshot_time, scripts.snapshots);
	trigger_snapshots(session, now, signals - session->snapshot_requests);
	session->snapshot_requests = signals;
}

static u64 deadline(const struct pl_session *session)
{
	return session->config->timeout_ns ? session->started + session->config->timeout_ns : UINT64_MAX;
}

static void wait_for_round(struct pl_session *session)
{
	u64 now = pl_clock_now();
	u64 due = MIN(session->round_time + ROUND_EVERY, deadline(session));
	bool is_ending = session->was_stopped || pl_live_interrupted(session->config);
	struct timespec timeout = { 0, is_ending || due < now ? 0 : due - now };

	ppoll((struct pollfd *)session->wakers->data, session->wakers->len, &timeout, NULL);
}

static bool target_has_ended(struct pl_session *session, u64 now)
{
	if (g_array_index(session->wakers, struct pollfd, 0).revents)
		return true;
	if (now - session->targets_checked < CHECK_TARGETS_EVERY)
		return false;
	session->targets_checked = now;
	return pl_target_has_ended(&session->config->target, &session->targets_gone);
}

static bool command_knows(const struct pl_session *session)
{
	return session->config->requests && session->config->requests->command_knows;
}

static void queue_filtered_counts(struct pl_session *session, u64 now)
{
	const struct pl_catalog *catalog = session->source.catalog;

	session->filtered_counted = now;
	for (guint i = 0; session->filters->len && i < catalog->events->len; i++) {
		struct pl_item item = {
			.kind = PL_ITEM_FILTERED,
			.sample = { .event = pl_catalog_event(catalog, i), .time = now },
		};

		item.count = pl_sample_filters_take_count(session->sample_filters, item.sample.event);
		if (item.count)
			pl_synthetic_add(&session->perf.made, &item);
	}
}

/* The filters can be asked only when every record has been through them. */
static void begin_last_counts(struct pl_session *session)
{
	session->state = PL_SESSION_LAST_COUNTS;
	queue_filtered_counts(session, pl_clock_now());
	pl_merge_begin_round(&session->merge, UINT64_MAX, UINT64_MAX);
}

static void begin_last_round(struct pl_session *session)
{
	session->state = PL_SESSION_LAST_ROUND;
	if (session->was_started)
		pl_hotplug_check_last(session->perf.hotplug);
	pl_scripts_stop(session->scripts);
	pl_perf_events_stop(&session->perf);
	take_requests(session, pl_clock_now());
	if (session->child && session->was_started && !command_knows(session))
		pl_child_terminate(session->child);
	pl_merge_begin_round(&session->merge, UINT64_MAX, UINT64_MAX);
}

static void begin_round(struct pl_session *session)
{
	wait_for_round(session);

	u64 now = session->round_time = pl_clock_now();
	bool has_ended = target_has_ended(session, now);

	take_requests(session, now);
	session->was_stopped |= !has_ended && now >= deadline(session);
	if (has_ended || session->was_stopped || pl_live_interrupted(session->config)) {
		begin_last_round(session);
		return;
	}
	pl_hotplug_check(session->perf.hotplug, now);
	if (now - session->filtered_counted >= COUNT_FILTERED_EVERY)
		queue_filtered_counts(session, now);
	/* What is later than the requests waits, so that a snapshot is heard of before anything that follows it. */
	pl_merge_begin_round(&session->merge, pl_clock_now(), now);
}

static void count_gaps(struct pl_session *session, const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_LOST)
		session->lost += ((const struct pl_lost_record *)record)->count;
	session->throttled += record->type == PERF_RECORD_THROTTLE;
}

/* PL_NEXT_RECORD means that a new round has begun. */
static G_GNUC_NO_INLINE enum pl_next after_round(struct pl_session *session, GError **error)
{
	if (!pl_session_start(session, error))
		return PL_NEXT_ERROR;
	if (session->state == PL_SESSION_LAST_COUNTS)
		return PL_NEXT_END;
	if (session->state == PL_SESSION_LAST_ROUND) {
		begin_last_counts(session);
		return PL_NEXT_RECORD;
	}
	session->is_idle = !session->is_idle;
	if (session->is_idle)
		return PL_NEXT_IDLE;
	begin_round(session);
	return PL_NEXT_RECORD;
}

enum pl_next pl_session_next(struct pl_source *source, const struct perf_event_header **record, GError **error)
{
	struct pl_session *session = pl_container_of(source, struct pl_session, source);

	for (;;) {
		*record = pl_merge_next(&session->merge);
		if (G_UNLIKELY(!*record)) {
			enum pl_next next = after_round(session, error);

			if (next != PL_NEXT_RECORD)
				return next;
		} else if (!session->filters_here || pl_sample_filters_keep(session->sample_filters, *record)) {
			if (G_UNLIKELY((*record)->type != PERF_RECORD_SAMPLE))
				count_gaps(session, *record);
			return PL_NEXT_RECORD;
		}
	}
}

static void note_gaps(const struct pl_session *session)
{
	u64 without_room = session->lost - MIN(session->lost, pl_scripts_missed_hits(session->scripts));

	if (without_room)
		pl_note(session->notes,
			"%" PRIu64 " events were lost because a buffer was full\n"
			"give each CPU a larger one with -m, or send fewer events with --filter",
			without_room);
	if (session->throttled)
		pl_note(session->notes,
			"the kernel throttled sampling %" PRIu64 " times, and took no samples meanwhile\n"
			"lower -F, or raise -c or kernel.perf_event_max_sample_rate",
			session->throttled);
	if (session->perf.sideband_lost)
		pl_note(session->notes,
			"%" PRIu64 " records of tasks and mappings were lost, so names may be missing or out of date\n"
			"give each CPU larger buffers with -m",
			session->perf.sideband_lost);
}

static double seconds_of(struct timeval time)
{
	return time.tv_sec + time.tv_usec / 1e6;
}

static void note_own_cost(const struct pl_session *session)
{
	/* getrusage() would give the peak of the process that probelet was forked from, if that was higher. */
	g_autofree char *status = pl_sysfile_read("/proc/self/status");
	const char *peak = status ? strstr(status, "VmHWM:") : NULL;
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	pl_note(session->notes,
		"own cost: %.3f s of user and %.3f s of system CPU time, for a run of %.3f s; "
		"%.1f MiB of memory at most, buffers included",
		seconds_of(usage.ru_utime), seconds_of(usage.ru_stime),
		(double)(pl_clock_now() - session->started) / PL_SECOND,
		(peak ? g_ascii_strtod(peak + strlen("VmHWM:"), NULL) : usage.ru_maxrss) / 1024);
}

static int wait_for_command(struct pl_session *session)
{
	int status = pl_child_wait(session->child, GRACE_MILLISECONDS);

	if (status < 0 && command_knows(session)) {
		pl_child_terminate(session->child);
		status = pl_child_wait(session->child, GRACE_MILLISECONDS);
	}
	if (status >= 0)
		return status;
	pl_note(session->notes, "'%s' has not exited after SIGTERM, and runs on as process %d",
		session->config->target.command[0], pl_child_pid(session->child));
	return SIGNAL_STATUS + SIGTERM;
}

int pl_session_finish(struct pl_session *session)
{
	note_gaps(session);
	if (session->config->stats)
		note_own_cost(session);
	if (!session->child)
		return 0;
	if (!session->was_started)
		return SIGNAL_STATUS + session->config->requests->stop;

	int status = wait_for_command(session);

	/* A command that only times the run, and outlasts the target, did not fail. */
	return session->was_stopped || (session->targets_gone && status == SIGNAL_STATUS + SIGTERM) ? 0 : status;
}
