/* A feed is one time-ordered queue of perf records, such as one CPU's ring. A session merges all its feeds. */
#pragma once

#include <linux/perf_event.h>

#include "base/types.h"

struct pl_feed {
	/*
	 * Starts a round; @now was read from the kernel's CLOCK_MONOTONIC just before. Returns a time, at most @now,
	 * before which this feed gets no further record. The last round, after all is detached, has now = UINT64_MAX.
	 */
	u64 (*poll)(struct pl_feed *feed, u64 now);
	/* The oldest record and its time, or NULL when the round has no more. It stays valid until the next peek. */
	const struct perf_event_header *(*peek)(struct pl_feed *feed, u64 *time);
	/* Moves past the record that peek gave, without invalidating it. */
	void (*advance)(struct pl_feed *feed);
};
