/* The output of "run" and "script": a line for each event, as text or as JSON Lines. */
#pragma once

#include "base/buffer.h"
#include "stream/stream.h"

enum pl_format {
	PL_FORMAT_TEXT,
	PL_FORMAT_JSON,
};

struct pl_line_options {
	enum pl_format format;
	u64 top; /* rows to show of each map; 0 for all */
	bool time_of_day;
	bool delta; /* each dump of a map gives what has changed since the one before */
};

/* Borrows @out and @stream. It flushes @out when the source is idle, and at the end. */
struct pl_sink *pl_line_sink_new(struct pl_buffer *out, struct pl_stream *stream,
				 const struct pl_line_options *options);

/* Reads "text" or "json" into an enum pl_format; it fits struct pl_option. */
bool pl_set_format(void *field, const char *argument, GError **error);
