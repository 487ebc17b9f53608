#include "live/made_records.h"

static u64 made_poll(struct pl_feed *feed, u64 now)
{
	struct pl_made_records *made = pl_container_of(feed, struct pl_made_records, feed);

	if (made->position && made->position == made->records.length)
		pl_made_records_clear(made);
	return now;
}

static const struct perf_event_header *current(const struct pl_made_records *made)
{
	return (const struct perf_event_header *)(made->records.data + made->position);
}

static const struct perf_event_header *made_peek(struct pl_feed *feed, u64 *time)
{
	struct pl_made_records *made = pl_container_of(feed, struct pl_made_records, feed);

	if (made->position == made->records.length)
		return NULL;
	*time = pl_record_time(made->catalog, current(made));
	return current(made);
}

static void made_advance(struct pl_feed *feed)
{
	struct pl_made_records *made = pl_container_of(feed, struct pl_made_records, feed);

	made->position += current(made)->size;
}

void pl_made_records_init(struct pl_made_records *made, const struct pl_catalog *catalog)
{
	*made = (struct pl_made_records){ .feed = { made_poll, made_peek, made_advance }, .catalog = catalog };
}

void pl_made_records_clear(struct pl_made_records *made)
{
	pl_buffer_clear(&made->records);
	pl_made_records_init(made, made->catalog);
}

void pl_made_records_add(struct pl_made_records *made, const struct pl_item *item)
{
	pl_record_synthesize(&made->records, item);
}
