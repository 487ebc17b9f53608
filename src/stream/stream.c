#include "stream/stream.h"

struct pl_stream *pl_stream_new(struct pl_source *source, struct pl_notes *notes)
{
	struct pl_stream *stream = g_new0(struct pl_stream, 1);

	stream->source = source;
	stream->catalog = source->catalog;
	stream->notes = notes;
	stream->tasks = pl_tasks_new(source->catalog);
	stream->stacks = pl_stacks_new(source->catalog, stream->tasks, notes);
	stream->stack_ids = pl_stack_ids_new();
	stream->counters = g_hash_table_new(NULL, NULL);
	return stream;
}

void pl_stream_free(struct pl_stream *stream)
{
	if (!stream)
		return;
	pl_stack_ids_free(stream->stack_ids);
	pl_stacks_free(stream->stacks);
	pl_tasks_free(stream->tasks);
	g_hash_table_unref(stream->counters);
	g_free(stream);
}

/*
 * As in perf, a sample that reads counters stands for one sample of each counter that has moved, with the change as
 * its period. Turns the item into the next of those, and returns whether it has moved.
 */
G_GNUC_NO_INLINE static bool take_counter(struct pl_stream *stream)
{
	struct pl_sample *sample = &stream->item.sample;
	const struct pl_event *leader = pl_record_event(stream->catalog, stream->item.record);
	u64 format = leader->attr.read_format;
	u32 index = stream->next_counter++;

	if (stream->next_counter >= pl_sample_counter_count(sample, format))
		stream->next_counter = 0;
	if (!pl_sample_counter_count(sample, format) || !(format & PERF_FORMAT_ID))
		return !index;

	u64 value = pl_sample_counter(sample, format, index, &sample->id);
	const struct pl_event *event = pl_catalog_find_id(stream->catalog, sample->id);
	void *key = GSIZE_TO_POINTER(sample->id ^ (leader->attr.inherit ? (u64)sample->tid << 40 : 0));

	if (!event)
		return false;
	sample->event = event;
	sample->has = (leader->attr.sample_type | PERF_SAMPLE_PERIOD) & ~(u64)(event == leader ? 0 : PERF_SAMPLE_RAW);
	sample->period = value - GPOINTER_TO_SIZE(g_hash_table_lookup(stream->counters, key));
	g_hash_table_insert(stream->counters, key, GSIZE_TO_POINTER(value));
	return sample->period;
}

static enum pl_next take_record(struct pl_stream *stream, GError **error)
{
	const struct perf_event_header *record;
	struct pl_item *item = &stream->item;
	enum pl_next next = stream->source->next(stream->source, &record, error);

	if (next != PL_NEXT_RECORD) {
		stream->summary.cut = stream->source->cut;
		stream->summary.statistics = stream->source->statistics;
		return next;
	}
	if (!pl_record_decode_next(stream->catalog, record, item, error)) {
		if (stream->source->position)
			g_prefix_error(error, "the recording is damaged at offset %" PRIu64 ": ",
				       stream->source->position);
		return PL_NEXT_ERROR;
	}
	item->task = pl_tasks_update(stream->tasks, item);
	if (item->kind == PL_ITEM_FRAME)
		pl_stacks_define_frame(stream->stacks, &item->frame);
	if (pl_item_defines_stack(item))
		pl_stack_ids_define(stream->stack_ids, stream->stacks, &item->sample);
	return item->kind != PL_ITEM_MMAP || pl_tasks_check(stream->tasks, error) ? PL_NEXT_RECORD : PL_NEXT_ERROR;
}

static bool is_kept(struct pl_stream *stream, const struct pl_item *item)
{
	if (item->sample.has & PERF_SAMPLE_READ && !take_counter(stream))
		return false;
	if (!stream->keep || item->sample.event->role == PL_ROLE_MAP || stream->keep(stream->keep_data, item))
		return true;
	stream->summary.filtered++;
	return false;
}

enum pl_next pl_stream_next(struct pl_stream *stream, const struct pl_item **item, GError **error)
{
	do {
		enum pl_next next = stream->next_counter ? PL_NEXT_RECORD : take_record(stream, error);

		if (next != PL_NEXT_RECORD)
			return next;
	} while (stream->item.kind == PL_ITEM_SAMPLE && !is_kept(stream, &stream->item));
	pl_summary_count(&stream->summary, &stream->item);
	*item = &stream->item;
	return PL_NEXT_RECORD;
}

bool pl_stream_run(struct pl_stream *stream, struct pl_sink *sink, GError **error)
{
	for (;;) {
		const struct pl_item *item;

		switch (pl_stream_next(stream, &item, error)) {
		case PL_NEXT_RECORD:
			if (!sink->item(sink, item, error))
				return false;
			break;
		case PL_NEXT_IDLE:
			if (sink->flush && !sink->flush(sink, error))
				return false;
			break;
		case PL_NEXT_END:
			pl_stacks_note_unnamed(stream->stacks);
			return sink->finish(sink, &stream->summary, error);
		case PL_NEXT_ERROR:
			stream->summary.cut = true;
			sink->finish(sink, &stream->summary, NULL);
			return false;
		}
	}
}
