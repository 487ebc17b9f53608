/* Turns what a machine of the other byte order wrote into this machine's, in place. */
#pragma once

#include "base/cursor.h"
#include "model/catalog.h"

/* Takes an attr of @size bytes. What this build does not know of it is dropped, and what it lacks is zero. */
void pl_take_attr(struct pl_cursor *cursor, u64 size, struct perf_event_attr *attr);
/* The body of a kernel record, whose header is already swapped. A tracepoint's fields are swapped too. */
void pl_swap_record(const struct pl_catalog *catalog, struct perf_event_header *record);
