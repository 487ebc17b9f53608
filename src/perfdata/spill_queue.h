/*
 * A queue of records in a temporary file, so that it takes no memory however long it gets. An entry can be read again
 * by its offset until the queue is reset.
 */
#pragma once

#include "perfdata/format.h"

/* What is kept with each record. */
struct pl_spill_label {
	u64 position; /* in the recording */
	u64 link;     /* the user's */
};

struct pl_spill_entry {
	struct pl_spill_label label;
	struct perf_event_header record;
	u8 body[PL_MAX_RECORD_SIZE];
};

/* Start as { .fd = -1 }. The file is made at the first use. */
struct pl_spill_queue {
	int fd;
	u64 head; /* the offset of the oldest entry */
	u64 tail; /* the offset that the next entry gets */
};

static inline bool pl_spill_queue_is_empty(const struct pl_spill_queue *queue)
{
	return queue->head == queue->tail;
}

bool pl_spill_queue_push(struct pl_spill_queue *queue, struct pl_spill_label label,
			 const struct perf_event_header *record, GError **error);
bool pl_spill_queue_read(const struct pl_spill_queue *queue, u64 offset, struct pl_spill_entry *entry, GError **error);
bool pl_spill_queue_read_link(const struct pl_spill_queue *queue, u64 offset, u64 *link, GError **error);
bool pl_spill_queue_set_link(const struct pl_spill_queue *queue, u64 offset, u64 link, GError **error);
/* Takes off the oldest entry, which is @entry. With the last one, the queue is reset. */
void pl_spill_queue_pop(struct pl_spill_queue *queue, const struct pl_spill_entry *entry);
