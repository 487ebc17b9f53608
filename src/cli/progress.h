/* A progress bar on standard error, for a command that reads a whole recording before it has a result. */
#pragma once

#include "stream/stream.h"

/* pl_stream_run(), with a bar if standard error is a terminal and the work takes a while. */
bool pl_run_with_progress(struct pl_stream *stream, struct pl_sink *sink, GError **error);
