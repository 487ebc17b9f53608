#include "live/synthetic.h"

static u64 synthetic_poll(struct pl_feed *feed, u64 now)
{
	struct pl_synthetic *synthetic = pl_container_of(feed, struct pl_synthetic, feed);
	struct pl_buffer *records = &synthetic->records;

	if (synthetic->position && synthetic->position == records->length) {
		pl_synthetic_clear(synthetic);
	} else if (synthetic->position) {
		records->length = pl_synthetic_backlog(synthetic);
		memmove(records->data, records->data + synthetic->position, records->length);
		synthetic->position = 0;
	}
	return now;
}

static const struct perf_event_header *current(const struct pl_synthetic *synthetic)
{
	return (const struct perf_event_header *)(synthetic->records.data + synthetic->position);
}

static const struct perf_event_header *synthetic_peek(struct pl_feed *feed, u64 *time)
{
	struct pl_synthetic *synthetic = pl_container_of(feed, struct pl_synthetic, feed);

	if (synthetic->position == synthetic->records.length)
		return NULL;
	*time = pl_record_time(synthetic->catalog, current(synthetic));
	return current(synthetic);
}

static void synthetic_advance(struct pl_feed *feed)
{
	struct pl_synthetic *synthetic = pl_container_of(feed, struct pl_synthetic, feed);

	synthetic->position += current(synthetic)->size;
}

void pl_synthetic_init(struct pl_synthetic *synthetic, const struct pl_catalog *catalog)
{
	*synthetic = (struct pl_synthetic){ .feed = { synthetic_poll, synthetic_peek, synthetic_advance },
					    .catalog = catalog };
}

void pl_synthetic_clear(struct pl_synthetic *synthetic)
{
	pl_buffer_clear(&synthetic->records);
	pl_synthetic_init(synthetic, synthetic->catalog);
}

void pl_synthetic_add(struct pl_synthetic *synthetic, const struct pl_item *item)
{
	pl_record_synthesize(&synthetic->records, item);
}
