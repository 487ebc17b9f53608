/* One JSON document with the keys of "perf data convert --to-json", and each sample's event and fields as well. */
#pragma once

#include "base/buffer.h"
#include "stream/stream.h"

/* Borrows @out and @stream. */
struct pl_sink *pl_perf_json_sink_new(struct pl_buffer *out, struct pl_stream *stream);
