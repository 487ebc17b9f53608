/* The output of "trace": system calls with every other event in line, and the table of counts. */
#pragma once

#include "output/print/lines.h"
#include "systrace/counts.h"
#include "systrace/selection.h"

struct pl_trace_options {
	struct pl_line_options text;
	const struct pl_call_selection *selection;
	bool hide_calls; /* and signals and exits */
	bool with_counts;
	bool colour;
	/* Someone is watching, so a call that blocks is shown before it returns. The output then depends on timing. */
	bool is_watched;
	/* Optional. At the end, adds the calls that were counted elsewhere. */
	void (*add_counts)(void *data, struct pl_call_counts *counts);
	void *data;
};

/* Borrows @out, @stream and all that @options points to. */
struct pl_sink *pl_trace_sink_new(struct pl_buffer *out, struct pl_stream *stream,
				  const struct pl_trace_options *options);
