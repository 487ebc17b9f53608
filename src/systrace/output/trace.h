/* The output of "trace": system calls and trees of calls with every other event in line, and the tables of counts. */
#pragma once

#include "output/print/lines.h"
#include "systrace/counts.h"
#include "systrace/function_counts.h"
#include "systrace/selection.h"

struct pl_trace_options {
	struct pl_line_options text;
	const struct pl_call_selection *selection;
	const GPtrArray *functions; /* patterns; NULL for all that the stream has */
	u32 depth;		    /* how many levels of a tree show */
	bool no_syscalls;	    /* nor signals and exits */
	bool hide_calls;	    /* of both kinds, and signals and exits; they are still counted */
	bool with_counts;
	bool colour;
	/* Someone is watching, so a call that blocks is shown before it returns. The output then depends on timing. */
	bool is_watched;
	/* Optional. At the end, adds the calls that were counted elsewhere. */
	void (*add_counts)(void *data, struct pl_call_counts *syscalls, struct pl_function_counts *functions);
	void *data;
};

/* Borrows @out, @stream and all that @options points to. */
struct pl_sink *pl_trace_sink_new(struct pl_buffer *out, struct pl_stream *stream,
				  const struct pl_trace_options *options);
