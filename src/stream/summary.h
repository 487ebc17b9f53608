/* The account of a run: events, lost and filtered add up to all that was sent. */
#pragma once

#include "model/record.h"

struct pl_summary {
	u64 events;
	u64 lost;
	u64 filtered;
	u64 throttled;		  /* times that the kernel paused a sampling event */
	bool cut;		  /* the source ended before the recording did */
	const GArray *statistics; /* as in struct pl_source */
};

/* Only kind, count and sample.event of @item are read. */
static inline void pl_summary_count(struct pl_summary *summary, const struct pl_item *item)
{
	if (pl_item_is_event(item))
		summary->events++;
	else if (item->kind == PL_ITEM_LOST)
		summary->lost += item->count;
	else if (item->kind == PL_ITEM_FILTERED)
		summary->filtered += item->count;
	else if (item->kind == PL_ITEM_THROTTLE)
		summary->throttled++;
}

/* "12 events, 3 lost, 4 filtered", and throttling if there was any. The caller frees it. */
char *pl_summary_text(const struct pl_summary *summary);
