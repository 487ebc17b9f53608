/* Makes the records that the kernel would have: the inverse of pl_record_decode(). */
#pragma once

#include "base/buffer.h"
#include "model/record.h"

/*
 * Appends an @item of any kind but SAMPLE, THROTTLE and OTHER to @out, which must be one that grows. The id trailer
 * comes from the event, pid, tid, time and cpu of @item->sample, and an MMAP needs its cpumode too.
 */
void pl_record_synthesize(struct pl_buffer *out, const struct pl_item *item);

/* Walks a struct pl_buffer of such records. */
#define pl_record_for_each(record, buffer)                                       \
	for (const struct perf_event_header *record = (void *)(buffer)->data;    \
	     record && (const char *)record < (buffer)->data + (buffer)->length; \
	     record = (void *)((char *)record + record->size))
