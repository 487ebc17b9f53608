/* Merges feeds into one order of time, a round at a time. A round gives only what no later round can precede. */
#pragma once

#include "live/feed.h"

struct pl_merge_head {
	u64 time;
	const struct perf_event_header *record;
	struct pl_feed *feed;
};

struct pl_merge {
	GPtrArray *feeds;
	struct pl_merge_head *heap;
	guint count;	    /* of feeds that have more for this round */
	bool given;	    /* the top of the heap has been handed out */
	bool has_held_back; /* a feed has a record for a later round */
	u64 horizon;
};

/* Borrows @feeds, to which none may be added afterwards. */
void pl_merge_init(struct pl_merge *merge, GPtrArray *feeds);
void pl_merge_clear(struct pl_merge *merge);

/* Polls every feed with @now. The round also holds back what is later than @limit. */
void pl_merge_begin_round(struct pl_merge *merge, u64 now, u64 limit);
/* NULL at the round's end. A record stays valid until the next call. */
const struct perf_event_header *pl_merge_next(struct pl_merge *merge);
