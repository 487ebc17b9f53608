/* report --threads */
#include "base/escape.h"
#include "output/wall/lists.h"
#include "output/wall/tally.h"

struct row {
	struct pl_life_span part;
	const char *comm;
	u64 states[PL_THREAD_STATE_COUNT];
	u64 reasons[PL_WAIT_REASON_COUNT];
	u64 uncertain;
};

static void add_up(struct row *row)
{
	const struct pl_life *life = row->part.life;

	for (u32 i = 0; i < life->stays->len; i++) {
		const struct pl_stay *stay = pl_life_stay(life, i);
		u64 start = MAX(stay->start, row->part.start), end = MIN(stay->end, row->part.end);

		if (start >= end)
			continue;
		row->comm = stay->comm;
		row->states[stay->state] += end - start;
		row->reasons[stay->reason] += stay->state == PL_THREAD_BLOCKED ? end - start : 0;
		row->uncertain += stay->has_gap ? end - start : 0;
	}
}

/* The threads that wanted a CPU the longest come first, and so idle ones last. */
static int compare_rows(const void *left, const void *right)
{
	const struct row *one = left, *other = right;
	u64 a = one->states[PL_THREAD_RUNNING] + one->states[PL_THREAD_RUNNABLE];
	u64 b = other->states[PL_THREAD_RUNNING] + other->states[PL_THREAD_RUNNABLE];

	return (a < b) - (a > b);
}

static void put_time(struct pl_buffer *out, u64 nanoseconds)
{
	g_autofree char *text = nanoseconds ? pl_duration_text(nanoseconds) : g_strdup("-");

	pl_put_format(out, "%10s", text);
}

/* The longest first. */
static void put_reasons(struct pl_buffer *out, struct row row)
{
	for (const char *separator = " (";; separator = ", ") {
		enum pl_wait_reason longest = 0;

		for (enum pl_wait_reason reason = 0; reason < PL_WAIT_REASON_COUNT; reason++)
			if (row.reasons[reason] > row.reasons[longest])
				longest = reason;
		if (!row.reasons[longest])
			break;

		g_autofree char *time = pl_duration_text(row.reasons[longest]);

		pl_put_format(out, "%s%s %s", separator, pl_wait_reason_name(longest), time);
		row.reasons[longest] = 0;
	}
	if (row.states[PL_THREAD_BLOCKED])
		pl_put_char(out, ')');
}

static void put_text_row(struct pl_buffer *out, const struct row *row)
{
	put_time(out, row->part.end - row->part.start);
	for (enum pl_thread_state state = 0; state < PL_THREAD_STATE_COUNT; state++)
		put_time(out, row->states[state]);
	pl_put_format(out, " %8d %8d  ", row->part.life->pid, row->part.life->tid);
	pl_put_escaped(out, row->comm, strlen(row->comm));
	put_reasons(out, *row);
	pl_put_char(out, '\n');
}

static void put_json_row(struct pl_buffer *out, const struct row *row)
{
	const char *separator = "";

	pl_put_format(out, "{\"type\":\"thread\",\"pid\":%d,\"tid\":%d,\"comm\":", row->part.life->pid,
		      row->part.life->tid);
	pl_put_json_text(out, row->comm);
	pl_put_format(out, ",\"start\":%" PRIu64 ",\"end\":%" PRIu64, row->part.start, row->part.end);
	for (enum pl_thread_state state = 0; state < PL_THREAD_STATE_COUNT; state++)
		pl_put_format(out, ",\"%s\":%" PRIu64, pl_thread_state_name(state), row->states[state]);
	pl_put_text(out, ",\"reasons\":{");
	for (enum pl_wait_reason reason = 0; reason < PL_WAIT_REASON_COUNT; reason++) {
		if (!row->reasons[reason])
			continue;
		pl_put_format(out, "%s\"%s\":%" PRIu64, separator, pl_wait_reason_name(reason), row->reasons[reason]);
		separator = ",";
	}
	pl_put_format(out, "},\"uncertain\":%" PRIu64 "}\n", row->uncertain);
}

void pl_put_thread_times(struct pl_buffer *out, const struct pl_history *history, enum pl_format format)
{
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct row));
	u64 uncertain = 0;

	for (u32 i = 0; i < history->lives->len; i++) {
		struct row row = { .comm = "" };

		if (!pl_history_select(history, history->lives->pdata[i], &row.part))
			continue;
		add_up(&row);
		uncertain += row.uncertain;
		g_array_append_val(rows, row);
	}
	g_array_sort(rows, compare_rows);
	if (!rows->len)
		pl_note(history->stream->notes, "there are no threads to report");
	else if (format == PL_FORMAT_TEXT)
		pl_put_text(out, "#     Life   Running  Runnable   Blocked      PID      TID  Command (blocked on)\n");
	for (u32 i = 0; i < rows->len; i++) {
		if (format == PL_FORMAT_TEXT)
			put_text_row(out, &g_array_index(rows, struct row, i));
		else
			put_json_row(out, &g_array_index(rows, struct row, i));
	}
	pl_note_uncertain_time(history->stream->notes, uncertain);
}
