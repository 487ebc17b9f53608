/* A producer is one side of a live session, perf events or BPF, as the loop (live/loop.h) drives it. */
#pragma once

#include "live/feed.h"

/* What a script may ask of the loop. */
struct pl_producer_requests {
	bool stop;
	u64 snapshots;	   /* calls of snapshot() since the last poll */
	u64 snapshot_time; /* of the first of them */
};

struct pl_producer {
	/* Appends its struct pl_feed pointers, and the descriptors that are readable when it should be polled early. */
	void (*list_feeds)(struct pl_producer *producer, GPtrArray *feeds, GArray *wake_fds);
	/* A run that is interrupted during its set-up skips this, but not the others. */
	void (*start)(struct pl_producer *producer);
	/* Before each round of the merge, also the one after the stop: does what is due at intervals. */
	void (*poll)(struct pl_producer *producer, u64 now, struct pl_producer_requests *requests);
	/* Ends its events, and queues its last records. */
	void (*stop)(struct pl_producer *producer);
	/* At any time after the start: appends what it has counted so far, as struct pl_statistic. */
	void (*count)(struct pl_producer *producer, GArray *statistics);
};
