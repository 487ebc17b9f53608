/*
 * Puts perf's records in time order. Perf writes one CPU's records after another's, so a file is a row of sorted runs.
 * Those are merged, in memory that does not depend on their size.
 */
#pragma once

#include "perfdata/runs.h"
#include "stream/source.h"

/* With more waiting than this, the round is ended by force. */
#define PL_MAX_RUNS (128 * 1024)

struct pl_order;

/* Where a record came from. */
struct pl_origin {
	int fd; /* negative if it cannot be read again at @offset */
	u64 offset;
	struct pl_read_buffer *rest; /* what follows it, if that needs no swapping; or NULL */
};

/* The samples that @buffer holds come next, and need no looking at. */
struct pl_streak {
	struct pl_read_buffer *buffer;
	const struct pl_run *run; /* which owns @buffer; NULL when that is the recording's own */
};

struct pl_order *pl_order_new(const struct pl_catalog *catalog);
void pl_order_free(struct pl_order *order);

/* Queues a record. As a short cut, it also takes the samples that go on with the same run from @origin.rest. */
bool pl_order_add(struct pl_order *order, const struct perf_event_header *record, u64 time, struct pl_origin origin,
		  GError **error);
/* No record to come is older than those of the round before this one; after the last round, none is to come. */
void pl_order_end_round(struct pl_order *order, bool is_last);
/* Whether pl_order_next() has a record, or a failure, to give. Nothing may be added until it has none. */
bool pl_order_is_due(const struct pl_order *order);
/* PL_NEXT_IDLE when no more is due. @offset is where the record was added from. Sets @streak only if there is one. */
enum pl_next pl_order_next(struct pl_order *order, const struct perf_event_header **record, u64 *offset,
			   struct pl_streak *streak, GError **error);
u64 pl_order_newest(const struct pl_order *order);
/* How many records were added after a later one had been given. */
u64 pl_order_late_count(const struct pl_order *order);
