#include "output/wall/report.h"

#include "output/profile/labels.h"
#include "output/profile/weighted_stacks.h"
#include "output/wall/critical_path.h"
#include "output/wall/idle.h"
#include "output/wall/lists.h"

struct report {
	struct pl_sink sink;
	struct pl_history *history;
	const struct pl_wall_options *options;
	struct pl_sink *weighted_stacks;
	struct pl_buffer *out;
	enum pl_format format;
};

static bool take_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	pl_history_take(pl_container_of(sink, struct report, sink)->history, item);
	return true;
}

static void free_report(struct pl_sink *sink)
{
	struct report *report = pl_container_of(sink, struct report, sink);

	pl_history_free(report->history);
	g_free(report);
}

static bool tally_path(struct pl_tally *tally, const struct pl_history *history, GError **error)
{
	g_autoptr(GArray) goals = pl_critical_path_goals(history, error);

	if (!goals)
		return false;
	pl_critical_path_tally(tally, history, goals);
	return true;
}

static void tally_threads(struct pl_tally *tally, const struct pl_history *history, bool with_idle)
{
	pl_tally_all(tally, history);

	u32 idle = with_idle ? 0 : pl_mark_idle_shares(tally, history);

	if (idle)
		pl_note(history->stream->notes, "the waits of %u threads in idle pools are left out; --idle shows them",
			idle);
}

static void give_share(const struct report *report, const struct pl_share *share, u64 microseconds, GArray *frames)
{
	const struct pl_life *life = share->longest.life;
	struct pl_task task = { .pid = life->pid, .tid = life->tid };
	const struct pl_item item = { .sample = { .pid = life->pid, .tid = life->tid, .cpu = PL_NO_CPU },
				      .task = &task };

	g_strlcpy(task.comm, share->comm, sizeof(task.comm));
	pl_share_frames(report->history, share, frames);

	struct pl_weighted_stack stack = {
		.source = "wall-clock time",
		.unit = "microseconds",
		.item = &item,
		.heading = share->comm,
		.frames = (const void *)frames->data,
		.frame_count = frames->len,
		.weight = microseconds,
		.state = pl_stay_label(share->longest.stay),
		.is_off_cpu = share->longest.stay->state != PL_THREAD_RUNNING,
	};

	pl_weighted_stacks_add(report->weighted_stacks, &stack);
}

static bool finish_stacks(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct report *report = pl_container_of(sink, struct report, sink);
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct pl_frame));
	g_auto(pl_tally) tally = { 0 };
	u64 given = 0;

	pl_history_finish(report->history);
	if (!report->options->critical_path)
		tally_threads(&tally, report->history, report->options->with_idle);
	else if (!tally_path(&tally, report->history, error))
		return false;
	for (u32 i = 0; i < tally.shares->len; i++) {
		const struct pl_share *share = tally.shares->pdata[i];
		/* Rounding the running sum, and not each share, keeps the total right. */
		u64 microseconds = (given + share->nanoseconds) / 1000 - given / 1000;

		if (share->is_idle)
			continue;
		given += share->nanoseconds;
		if (microseconds)
			give_share(report, share, microseconds, frames);
	}
	pl_note_uncertain_time(report->history->stream->notes, tally.uncertain);
	return report->weighted_stacks->finish(report->weighted_stacks, summary, error);
}

static bool finish_list(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct report *report = pl_container_of(sink, struct report, sink);

	pl_history_finish(report->history);
	if (report->options->threads)
		pl_put_thread_times(report->out, report->history, report->format);
	else if (!pl_put_causes(report->out, report->history, report->format, error))
		return false;
	if (report->format == PL_FORMAT_JSON)
		pl_put_report_summary(report->out, report->history->stream);
	return pl_buffer_flush(report->out, error);
}

struct pl_sink *pl_wall_stacks_new(struct pl_stream *stream, const struct pl_wall_options *options,
				   struct pl_sink *weighted_stacks)
{
	struct report *report = g_new(struct report, 1);

	*report = (struct report){
		.sink = { .item = take_item, .finish = finish_stacks, .free = free_report },
		.history = pl_history_new(stream, options->span),
		.options = options,
		.weighted_stacks = weighted_stacks,
	};
	return &report->sink;
}

struct pl_sink *pl_wall_list_new(struct pl_stream *stream, const struct pl_wall_options *options, struct pl_buffer *out,
				 enum pl_format format)
{
	struct report *report = g_new(struct report, 1);

	*report = (struct report){
		.sink = { .item = take_item, .finish = finish_list, .free = free_report },
		.history = pl_history_new(stream, options->span),
		.options = options,
		.out = out,
		.format = format,
	};
	report->history->skips_stacks = options->threads;
	return &report->sink;
}
