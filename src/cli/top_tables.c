#include "cli/top_tables.h"

#include "base/clock.h"
#include "cli/terminal.h"
#include "output/print/hints.h"
#include "output/profile/weighted_stacks.h"

#define PRINTED_ROWS 20
#define SCREEN_ROWS 200

/* The samples of one stretch of time. */
struct table {
	struct pl_report_options options;
	struct pl_report_view *view;
	struct pl_sink *reader;
	u64 samples;
};

struct top {
	struct pl_sink sink;
	struct pl_screen *screen;
	struct pl_buffer *out;
	struct pl_stream *stream;
	const struct pl_session *session;
	const struct pl_top_options *options;
	struct table interval, whole;
	u64 start_time, interval_start;
	u64 earlier_losses; /* before this interval */
};

static struct top *top_of(struct pl_sink *sink)
{
	return pl_container_of(sink, struct top, sink);
}

static struct pl_buffer *interval_output(const struct top *top)
{
	return top->screen ? pl_screen_pane(top->screen, 0) : top->out;
}

static void clear_table(struct table *table)
{
	g_clear_pointer(&table->reader, pl_sink_free);
	g_clear_pointer(&table->view, pl_report_view_free);
	table->samples = 0;
}

static bool start_table(struct top *top, struct table *table, struct pl_buffer *out, GError **error)
{
	clear_table(table);
	table->options = top->options->table;
	if (!table->options.max_rows)
		table->options.max_rows = out == top->out ? PRINTED_ROWS : SCREEN_ROWS;
	table->view = pl_report_table_new(out, &table->options);
	table->reader = pl_weighted_stacks_new(top->stream, &table->options, table->view, false, error);
	return table->reader;
}

static bool add_to_table(struct table *table, const struct pl_item *item, GError **error)
{
	table->samples++;
	return table->reader->item(table->reader, item, error);
}

/* Ends the heading that the caller has begun. */
static bool print_table(struct top *top, struct table *table, struct pl_buffer *out, u64 lost, GError **error)
{
	if (lost)
		pl_put_format(out, ", with %" PRIu64 " samples lost", lost);
	pl_put_char(out, '\n');
	if (table->samples)
		return table->reader->finish(table->reader, &top->stream->summary, error);
	pl_put_text(out, "# no samples\n");
	return pl_buffer_flush(out, error);
}

/* Prints the interval if it ended by @time, and starts the one that @time is in. */
static bool advance_to(struct top *top, u64 time, GError **error)
{
	u64 length = top->options->interval, lost = top->stream->summary.lost - top->earlier_losses;
	struct pl_buffer *out = interval_output(top);

	if (time < top->interval_start + length)
		return true;

	u64 end = time - (time - top->interval_start) % length;

	if (top->screen)
		out->length = 0;
	pl_put_text(out, "\n# at ");
	pl_print_short_time(&(struct pl_printer){ out, top->stream, .time_of_day = top->options->time_of_day }, end);
	pl_put_text(out, ", after ");
	pl_put_duration(out, end - top->start_time);
	pl_put_text(out, ": the last ");
	pl_put_duration(out, end - top->interval_start);
	top->interval_start = end;
	top->earlier_losses += lost;
	return print_table(top, &top->interval, out, lost, error) && start_table(top, &top->interval, out, error);
}

static bool take_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct top *top = top_of(sink);

	if (!pl_item_is_event(item))
		return true;
	return advance_to(top, item->sample.time, error) && add_to_table(&top->interval, item, error) &&
	       add_to_table(&top->whole, item, error);
}

static bool flush(struct pl_sink *sink, GError **error)
{
	struct top *top = top_of(sink);

	if (!advance_to(top, pl_session_reached(top->session), error))
		return false;
	if (top->screen)
		pl_screen_refresh(top->screen, &top->stream->summary);
	return true;
}

static bool finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct top *top = top_of(sink);

	pl_terminal_give_back();
	pl_put_text(top->out, "\n# the whole run, of ");
	pl_put_duration(top->out, pl_clock_now() - top->start_time);
	return print_table(top, &top->whole, top->out, summary->lost, error);
}

static void free_sink(struct pl_sink *sink)
{
	struct top *top = top_of(sink);

	clear_table(&top->interval);
	clear_table(&top->whole);
	g_free(top);
}

struct pl_sink *pl_top_tables_new(struct pl_screen *screen, struct pl_buffer *out, struct pl_stream *stream,
				  const struct pl_session *session, const struct pl_top_options *options,
				  GError **error)
{
	struct top *top = g_new(struct top, 1);
	u64 now = pl_clock_now();

	*top = (struct top){
		.sink = { take_item, flush, finish, free_sink },
		.screen = screen,
		.out = out,
		.stream = stream,
		.session = session,
		.options = options,
		.start_time = now,
		.interval_start = now,
	};
	if (start_table(top, &top->interval, interval_output(top), error) && start_table(top, &top->whole, out, error))
		return &top->sink;
	free_sink(&top->sink);
	return NULL;
}
