#include "output/print/lines.h"

#include "output/print/event_fields.h"
#include "output/print/frame_lines.h"
#include "output/print/line_format.h"
#include "output/print/maps.h"

#define MAX_HELD (1024 * 1024)

static void print_json_item(struct pl_line_printer *lines, const struct pl_item *item)
{
	lines->printer.json_fields = lines->fields;
	pl_print_json_item(&lines->printer, item);
}

static const struct pl_line_format formats[] = {
	[PL_FORMAT_TEXT] = { "text", &pl_text_syntax, &pl_maps_as_text, pl_print_text_item, NULL },
	[PL_FORMAT_JSON] = { "json", &pl_json_syntax, &pl_maps_as_json, print_json_item, pl_print_json_summary },
};

struct line_sink {
	struct pl_sink sink;
	const struct pl_line_format *format;
	struct pl_line_printer lines;
	struct pl_map_printer maps;
	struct pl_buffer *out;
	struct pl_buffer held; /* the lines of events that came between the rows of a map */
};

static struct line_sink *line_sink_of(struct pl_sink *sink)
{
	return pl_container_of(sink, struct line_sink, sink);
}

static void hold_or_release(struct line_sink *own)
{
	if (own->maps.open) {
		own->lines.printer.out = &own->held;
		return;
	}
	own->lines.printer.out = own->out;
	pl_put(own->out, own->held.data, own->held.length);
	own->held.length = 0;
}

static void end_map(struct line_sink *own)
{
	pl_map_print_end(&own->maps);
	hold_or_release(own);
}

static bool take_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct line_sink *own = line_sink_of(sink);

	if (item->kind == PL_ITEM_SAMPLE && !pl_item_is_event(item)) {
		pl_map_print_row(&own->maps, &item->sample);
		hold_or_release(own);
	} else {
		own->format->item(&own->lines, item);
	}
	/* The rest of that map's rows may never come. */
	if (own->held.length > MAX_HELD)
		end_map(own);
	return pl_buffer_check(own->out, error);
}

static bool flush(struct pl_sink *sink, GError **error)
{
	return pl_buffer_flush(line_sink_of(sink)->out, error);
}

static bool finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct line_sink *own = line_sink_of(sink);

	end_map(own);
	if (own->format->summary)
		own->format->summary(&own->lines.printer, summary);
	return flush(sink, error);
}

static void free_sink(struct pl_sink *sink)
{
	struct line_sink *own = line_sink_of(sink);

	pl_event_fields_free(own->lines.fields);
	pl_frame_lines_free(own->lines.printer.frame_lines);
	pl_buffer_clear(&own->lines.start);
	pl_map_printer_clear(&own->maps);
	pl_buffer_clear(&own->held);
	g_free(own);
}

struct pl_sink *pl_line_sink_new(struct pl_buffer *out, struct pl_stream *stream, const struct pl_line_options *options)
{
	const struct pl_line_format *format = &formats[options->format];
	const struct pl_printer printer = { .out = out, .stream = stream, .time_of_day = options->time_of_day };
	struct line_sink *own = g_new(struct line_sink, 1);

	*own = (struct line_sink){
		.sink = { take_item, flush, finish, free_sink },
		.format = format,
		.lines = { .printer = printer, .fields = pl_event_fields_new(stream->catalog, format->syntax) },
		.maps = { .printer = printer,
			  .format = format->maps,
			  .top = options->top,
			  .shows_changes = options->delta },
		.out = out,
	};
	own->lines.printer.frame_lines = pl_frame_lines_new();
	return &own->sink;
}

bool pl_set_format(void *field, const char *argument, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		if (strcmp(argument, formats[i].name) == 0) {
			*(enum pl_format *)field = i;
			return true;
		}
		g_ptr_array_add(names, (char *)formats[i].name);
	}

	g_autofree char *known = pl_join_with_and(names);

	return pl_fail(error, PL_ERROR_USAGE, "'%s' is not a format; the formats are %s", argument, known);
}
