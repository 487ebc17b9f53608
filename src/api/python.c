#include "api/python.h"

#include "api/batch.h"
#include "api/columns.h"
#include "api/trace.h"
#include "base/outfile.h"
#include "live/session.h"

void probelet_private_begin(struct probelet_trace *trace)
{
	trace->has_started = true;
	pl_session_start(trace->session, &trace->error);
}

void probelet_private_ask_for_maps(struct probelet_trace *trace)
{
	pl_session_ask_for_maps(trace->session);
}

const char *probelet_private_take_maps(struct probelet_trace *trace)
{
	if (!pl_session_has_given_maps(trace->session))
		return NULL;
	pl_put(&trace->json, trace->results.data, trace->results.length);
	trace->results.length = 0;
	return pl_trace_take_json(trace);
}

int probelet_private_open_directory(struct probelet_trace *trace, const char *path)
{
	mode_t mode = trace->source->export_mode, searchable = (mode & 0444) >> 2;

	return pl_open_directory(path, mode | searchable, &trace->error);
}

const char *probelet_private_describe(struct probelet_trace *trace)
{
	const struct pl_catalog *catalog = trace->stream->catalog;
	struct pl_buffer *out = &trace->json;

	pl_put_text(out, "{\"events\":[");
	for (u32 i = 0; i < catalog->events->len; i++) {
		const struct pl_event *event = pl_catalog_event(catalog, i);

		pl_put_text(out, i ? "," : "");
		if (!pl_event_has_events(event))
			pl_put_text(out, "null");
		else
			pl_put_json_text(out, event->name);
	}
	pl_put_text(out, "],\"host\":");
	pl_put_json_text(out, catalog->host.name ?: "");
	pl_put_format(out, ",\"export_mode\":%u", trace->source->export_mode);
	pl_put_text(out, ",\"wall_clock_offset\":");
	if (catalog->host.has_clock)
		pl_put_signed(out, (s64)(catalog->host.wall_time - catalog->host.clock_time));
	else
		pl_put_text(out, "null");
	pl_put_char(out, '}');
	return pl_trace_take_json(trace);
}

static enum probelet_step fill_batch(struct probelet_trace *trace)
{
	const struct probelet_event *event;

	pl_batch_start(trace->batch);
	for (bool is_empty = true;; is_empty = false) {
		enum probelet_step step = probelet_next(trace, &event);

		/* The end comes again at the next step, and so gets a batch of its own. */
		if (step != PROBELET_EVENT)
			return is_empty || step == PROBELET_IDLE ? step : PROBELET_EVENT;
		if (!pl_batch_add(trace->batch, event->item))
			return step;
	}
}

const char *probelet_private_batch(struct probelet_trace *trace, uint64_t number)
{
	if (!trace->batch)
		trace->batch = pl_batch_new(trace->stream);
	if (number == trace->batch_count) {
		trace->batch_step = fill_batch(trace);
		trace->batch_count++;
	}
	pl_put_format(&trace->json, "{\"step\":%d,", trace->batch_step);
	pl_batch_describe(trace->batch, &trace->json);
	pl_put_char(&trace->json, '}');
	return pl_trace_take_json(trace);
}

void probelet_private_collect(struct probelet_trace *trace, unsigned int index, const char *const *columns)
{
	const struct pl_catalog *catalog = trace->stream->catalog;

	if (!trace->tables) {
		trace->tables = g_ptr_array_new_with_free_func((GDestroyNotify)pl_columns_free);
		g_ptr_array_set_size(trace->tables, (int)catalog->events->len);
	}
	trace->tables->pdata[index] =
		pl_columns_new(trace->stream, pl_catalog_event(catalog, index), columns, &trace->error);
}

enum probelet_step probelet_private_fill(struct probelet_trace *trace, size_t bytes)
{
	const struct probelet_event *event;

	for (size_t added = 0; added < bytes;) {
		enum probelet_step step = probelet_next(trace, &event);

		if (step != PROBELET_EVENT)
			return step;

		struct pl_columns *table =
			trace->tables ? trace->tables->pdata[event->item->sample.event->index] : NULL;

		/* Other events count a little, so that Python gets to handle Ctrl-C now and then. */
		added += table ? pl_columns_add(table, event->item) + 1 : 1;
	}
	return PROBELET_IDLE;
}

const char *probelet_private_take(struct probelet_trace *trace, unsigned int index)
{
	pl_columns_take(trace->tables->pdata[index], &trace->json);
	return pl_trace_take_json(trace);
}

void probelet_private_free(void *column)
{
	g_aligned_free(column);
}
