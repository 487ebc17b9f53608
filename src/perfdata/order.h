/*
 * Puts perf's records in time order. Perf writes one CPU's records after another's, so a file is a row of sorted runs.
 * Only their places are kept: the runs are read again and merged, and memory does not depend on their size.
 */
#pragma once

#include "perfdata/read_buffer.h"
#include "stream/source.h"

/* With more waiting than this, the round is ended by force. */
#define PL_MAX_RUNS (128 * 1024)

struct pl_order;

struct pl_order *pl_order_new(const struct pl_catalog *catalog);
void pl_order_free(struct pl_order *order);

/* Queues a record that can be read again at @offset of @fd. With a negative @fd, a temporary file takes a copy. */
bool pl_order_add(struct pl_order *order, const struct perf_event_header *record, u64 time, int fd, u64 offset,
		  GError **error);
/* A short cut, after a record that was added in place: adds and passes the samples in @input that go on with its run.
 */
void pl_order_extend(struct pl_order *order, struct pl_read_buffer *input);
/* No record to come is older than those of the round before this one; after the last round, none is to come. */
void pl_order_end_round(struct pl_order *order, bool is_last);
/* Whether pl_order_next() has a record, or a failure, to give. Nothing may be added until it has none. */
bool pl_order_is_due(const struct pl_order *order);
/* PL_NEXT_IDLE when no more is due. @offset is where the record was added from. */
enum pl_next pl_order_next(struct pl_order *order, const struct perf_event_header **record, u64 *offset,
			   GError **error);
/* After pl_order_next(): a buffer on the file whose records all come next, and may be taken from it; or NULL. */
struct pl_read_buffer *pl_order_streak(struct pl_order *order);
u64 pl_order_newest(const struct pl_order *order);
/* How many records were added after a later one had been given. */
u64 pl_order_late_count(const struct pl_order *order);
