/* The output of top: report's table for each interval, and at the end for the whole run. */
#pragma once

#include "cli/screen.h"
#include "output/profile/report.h"

struct pl_top_options {
	struct pl_report_options table;
	u64 interval;
	bool time_of_day;
};

/*
 * The intervals go to @screen, or to @out if that is NULL. The last table always goes to @out, once the terminal has
 * been given back. The session must have started. It borrows its arguments.
 */
struct pl_sink *pl_top_tables_new(struct pl_screen *screen, struct pl_buffer *out, struct pl_stream *stream,
				  const struct pl_session *session, const struct pl_top_options *options,
				  GError **error);
