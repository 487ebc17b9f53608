#include "live/synthetic.h"

static u64 made_poll(struct pl_feed *feed, u64 now)
{
	struct pl_synthetic *made = pl_container_of(feed, struct pl_synthetic, feed);

	if (made->position && made->position == made->records.length)
		pl_synthetic_clear(made);
	return now;
}

static const struct perf_event_header *current(const struct pl_synthetic *made)
{
	return (const struct perf_event_header *)(made->records.data + made->position);
}

static const struct perf_event_header *made_peek(struct pl_feed *feed, u64 *time)
{
	struct pl_synthetic *made = pl_container_of(feed, struct pl_synthetic, feed);

	if (made->position == made->records.length)
		return NULL;
	*time = pl_record_time(made->catalog, current(made));
	return current(made);
}

static void made_advance(struct pl_feed *feed)
{
	struct pl_synthetic *made = pl_container_of(feed, struct pl_synthetic, feed);

	made->position += current(made)->size;
}

void pl_synthetic_init(struct pl_synthetic *made, const struct pl_catalog *catalog)
{
	*made = (struct pl_synthetic){ .feed = { made_poll, made_peek, made_advance }, .catalog = catalog };
}

void pl_synthetic_clear(struct pl_synthetic *made)
{
	pl_buffer_clear(&made->records);
	pl_synthetic_init(made, made->catalog);
}

void pl_synthetic_add(struct pl_synthetic *made, const struct pl_item *item)
{
	pl_record_synthesize(&made->records, item);
}
