/*
 * A gzipped profile.proto, for pprof. Each event has two columns: its samples, and the sum of their periods. Samples
 * with the same thread and stack are added up, and carry the labels comm, pid and tid.
 */
#pragma once

#include "base/buffer.h"
#include "stream/stream.h"

/* Borrows @out and @stream. */
struct pl_sink *pl_pprof_sink_new(struct pl_buffer *out, struct pl_stream *stream);
