/* What "report" makes of a recording from "record --wall". */
#pragma once

#include "output/profile/report.h"

struct pl_wall_options {
	bool threads;
	bool critical_path;
	const char *span; /* with critical_path */
	bool with_idle;
};

/*
 * Both are for a stream of which pl_stream_has_wall_time() is true, and borrow their arguments.
 *
 * This one gives @weighted_stacks, a sink of output/profile/weighted_stacks.h, the microseconds of each stack: those
 * of all threads, or of the critical path. Then it finishes that sink.
 */
struct pl_sink *pl_wall_stacks_new(struct pl_stream *stream, const struct pl_wall_options *options,
				   struct pl_sink *weighted_stacks);
/* This one lists the threads, or the causes on the critical path. */
struct pl_sink *pl_wall_list_new(struct pl_stream *stream, const struct pl_wall_options *options, struct pl_buffer *out,
				 enum pl_format format);
