/*
 * One CPU's perf ring buffer, as a feed. It belongs to a dummy event on probelet's own thread, so it outlives the
 * events that write to it, and can exist while its CPU is offline.
 */
#pragma once

#include "live/feed.h"
#include "model/catalog.h"

struct pl_ring_entry;

struct pl_perf_ring {
	struct pl_feed feed;
	int fd; /* readable when a quarter of the ring is new */
	int cpu;
	u64 size;
	u64 lost;	      /* what the kernel has reported in the ring so far */
	u64 lost_by_closed;   /* what events that are no longer open had lost, reported or not */
	bool may_have_filled; /* false while it is certain that every record found room */
	/* Optional. Says whether to give a sample. */
	bool (*keep)(void *data, struct pl_perf_ring *ring, const struct perf_event_header *sample);
	void *keep_data;

	/* Private. */
	const struct pl_catalog *catalog;
	bool is_sideband;
	struct perf_event_mmap_page *page;
	const char *data;
	u64 scanned;
	u64 tail_at_last_scan;
	u64 promised;
	struct pl_ring_entry *entries;
	size_t first, count, capacity;
	GHashTable *renamed;
	u64 *copy;
};

struct pl_lost_record {
	struct perf_event_header header;
	u64 id;
	u64 count;
};

/* What ends a side-band record. */
struct pl_sideband_trailer {
	s32 pid, tid;
	u64 time;
	u64 cpu;
	u64 id;
};

/* The start of each sample in these rings. */
struct pl_perf_sample_head {
	struct perf_event_header header;
	u64 id;
	u64 ip;
	s32 pid, tid;
	u64 time;
};

/*
 * A ring that @is_sideband carries no samples, and keeps its losses to itself: they are not lost events.
 * NULL on failure, when errno is EPERM or ENOMEM only if a smaller ring might do.
 */
struct pl_perf_ring *pl_perf_ring_new(const struct pl_catalog *catalog, int cpu, u64 size, bool is_sideband,
				      GError **error);
void pl_perf_ring_free(struct pl_perf_ring *ring);

/* Takes in what the kernel has written since the last poll, which brings @lost up to date. */
void pl_perf_ring_scan(struct pl_perf_ring *ring);
/* Gives the records of an event that was opened after the catalog was written under an id that the catalog has. */
void pl_perf_ring_rename(struct pl_perf_ring *ring, u64 id, u64 known_id);
