/* Makes the records that the kernel would have: the inverse of pl_record_decode(). */
#pragma once

#include "base/buffer.h"
#include "model/record.h"

/*
 * Appends a LOST, FILTERED, COMM, FORK, EXIT or MMAP @item to @out, which must be one that grows. The id trailer comes
 * from the event, pid, tid, time and cpu of @item->sample, and an MMAP needs its cpumode too.
 */
void pl_record_synthesize(struct pl_buffer *out, const struct pl_item *item);
