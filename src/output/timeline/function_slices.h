/* Draws the calls of "trace record --calls" as nested slices. */
#pragma once

#include "output/timeline/timeline.h"
#include "stream/stream.h"

struct pl_function_slices;

/* Borrows both. NULL when @stream has no such calls. */
struct pl_function_slices *pl_function_slices_new(struct pl_timeline *timeline, struct pl_stream *stream);
void pl_function_slices_free(struct pl_function_slices *slices);

/* Takes any item, and says whether it was a call or a return. */
bool pl_function_slices_feed(struct pl_function_slices *slices, const struct pl_item *item);
/* Ends the calls that are still open. */
void pl_function_slices_finish(struct pl_function_slices *slices);
