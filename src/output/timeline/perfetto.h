/* A timeline in Trace Event JSON, for the Perfetto UI and Chromium's trace viewer. */
#pragma once

#include "base/buffer.h"
#include "stream/stream.h"

/* Borrows @out and @stream. */
struct pl_sink *pl_perfetto_sink_new(struct pl_buffer *out, struct pl_stream *stream);
