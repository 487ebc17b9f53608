/*
 * Events in batches, for a loop in Python. An event is a row of the values that --format json shows. Plain numbers,
 * which are most of them, travel in binary, and the others as JSON.
 *
 * A batch has three lists, "unsigned", "signed" and "values", which are each consumed from their start. An event takes
 * the number of its shape from "unsigned", and then a value for each column of that shape. A column's source is the
 * name of a list, or one of these:
 *   "stack"  a count from "unsigned", and as many places in the table of frames
 *   "name"   the shape's name, which takes nothing
 *   "none"   null, which takes nothing
 * A column is [key, source, count]. With a count above 0, its value is a list of so many from the source.
 * Shape 0 is for whatever is unusual: its one value is the whole line of JSON.
 */
#pragma once

#include "stream/stream.h"

struct pl_batch;

struct pl_batch *pl_batch_new(struct pl_stream *stream);
void pl_batch_free(struct pl_batch *batch);

void pl_batch_start(struct pl_batch *batch);
/* Returns whether it has room for another event. */
bool pl_batch_add(struct pl_batch *batch, const struct pl_item *item);
/*
 * Appends the members of a JSON object:
 *   "count": of events
 *   "unsigned", "signed": [address, size] of words of 64 bits, which stay until the next batch starts
 *   "values": [...]
 *   "shapes": those that are new, as {"number", "name", "common": [COLUMN...], "fields": the same}
 *   "frames": those that are new. They replace the table's from "first_frame" on
 */
void pl_batch_describe(const struct pl_batch *batch, struct pl_buffer *out);
