#include "cli/live_maps.h"

#include "cli/terminal.h"
#include "output/print/maps.h"

struct live_maps {
	struct pl_sink sink;
	struct pl_screen *screen;
	struct pl_stream *stream;
	struct pl_buffer *out;
	struct pl_sink *events;
	struct pl_map_printer rates; /* prints into @text */
	struct pl_buffer text;	     /* of the map that is open */
	struct pl_map_printer totals;
	struct pl_buffer last_dump; /* the totals of all maps, as text */
	u64 dump_time;
};

static struct live_maps *live_maps_of(struct pl_sink *sink)
{
	return pl_container_of(sink, struct live_maps, sink);
}

static void take_row(struct live_maps *live, const struct pl_sample *sample)
{
	if (sample->time != live->dump_time)
		live->last_dump.length = 0;
	live->dump_time = sample->time;
	pl_map_print_row(&live->totals, sample);
	pl_map_print_row(&live->rates, sample);
	if (live->rates.open)
		return;

	struct pl_buffer *pane = pl_screen_pane(live->screen, sample->event->index);
	struct pl_map_row row;

	pane->length = 0;
	/* Above the rows, where the screen does not cut it off. */
	if (pl_map_row_read(sample, &row) && row.dropped)
		pl_put_format(pane, "\nthis map has dropped %" PRIu64 " updates; it may be full", row.dropped);
	pl_put(pane, live->text.data, live->text.length);
	live->text.length = 0;
}

static bool take_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct live_maps *live = live_maps_of(sink);

	if (pl_item_is_event(item))
		return live->events->item(live->events, item, error);
	if (item->kind == PL_ITEM_SAMPLE && pl_event_is_map(item->sample.event))
		take_row(live, &item->sample);
	return true;
}

static bool flush(struct pl_sink *sink, GError **error)
{
	struct live_maps *live = live_maps_of(sink);

	pl_screen_refresh(live->screen, &live->stream->summary);
	return true;
}

static bool finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct live_maps *live = live_maps_of(sink);

	pl_terminal_give_back();
	if (summary->events)
		pl_note(live->stream->notes,
			"--live showed only the newest of %" PRIu64 " events; without it, all are printed",
			summary->events);
	pl_put(live->out, live->last_dump.data, live->last_dump.length);
	return pl_buffer_flush(live->out, error);
}

static void free_sink(struct pl_sink *sink)
{
	struct live_maps *live = live_maps_of(sink);

	pl_sink_free(live->events);
	pl_map_printer_clear(&live->rates);
	pl_map_printer_clear(&live->totals);
	pl_buffer_clear(&live->text);
	pl_buffer_clear(&live->last_dump);
	g_free(live);
}

struct pl_sink *pl_live_maps_new(struct pl_screen *screen, struct pl_buffer *out, struct pl_stream *stream,
				 const struct pl_line_options *options)
{
	struct live_maps *live = g_new(struct live_maps, 1);
	const struct pl_map_printer plain = {
		.printer.stream = stream, .format = &pl_maps_as_text, .top = options->top, .hides_times = true
	};

	*live = (struct live_maps){
		.sink = { take_item, flush, finish, free_sink },
		.screen = screen,
		.stream = stream,
		.out = out,
		.events = pl_line_sink_new(pl_screen_log(screen), stream, options),
		.rates = plain,
		.totals = plain,
	};
	live->rates.printer.out = &live->text;
	live->rates.shows_rates = true;
	live->rates.shows_changes = options->delta;
	live->totals.printer.out = &live->last_dump;
	return &live->sink;
}
