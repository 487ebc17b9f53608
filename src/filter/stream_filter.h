/* --filter on a recording. */
#pragma once

#include "stream/stream.h"

struct pl_stream_filter;

/* @texts holds each --filter argument, one at least. A term that no event of @stream has data for is an error. */
struct pl_stream_filter *pl_stream_filter_new(const struct pl_stream *stream, const GPtrArray *texts, GError **error);
void pl_stream_filter_free(struct pl_stream_filter *filter);

/* Fits the stream's keep hook, with the filter as its data. */
bool pl_stream_filter_keep(void *filter, const struct pl_item *item);

typedef struct pl_stream_filter pl_stream_filter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_stream_filter, pl_stream_filter_free)
