#include "perfdata/losses.h"

bool pl_losses_take(struct pl_losses *losses, const struct pl_catalog *catalog, const struct perf_event_header *record)
{
	struct pl_item item;

	if (!pl_record_decode(catalog, record, &item, NULL) || item.kind != PL_ITEM_LOST)
		return false;

	bool is_total = record->type == PERF_RECORD_LOST_SAMPLES && !item.sample.time &&
			item.sample.event->attr.read_format & PERF_FORMAT_LOST;

	losses->told += record->type == PERF_RECORD_LOST ? item.count : 0;
	losses->total += is_total ? item.count : 0;
	return is_total;
}

const struct perf_event_header *pl_losses_rest(struct pl_losses *losses, const struct pl_catalog *catalog, u64 time)
{
	struct pl_item item = {
		.kind = PL_ITEM_LOST,
		.sample = { pl_catalog_event(catalog, 0), .pid = -1, .tid = -1, .cpu = PL_NO_CPU, .time = time },
		.count = losses->total - losses->told,
	};

	if (losses->total <= losses->told)
		return NULL;
	losses->told = losses->total;
	pl_record_synthesize(&losses->rest, &item);
	return (const struct perf_event_header *)losses->rest.data;
}
