/* The outputs of "report": where the samples fell, as a table, as folded stacks or as a flame graph. */
#pragma once

#include "base/buffer.h"
#include "stream/stream.h"

enum pl_report_column {
	PL_REPORT_COMMAND,
	PL_REPORT_FILE,
	PL_REPORT_SYMBOL,
	PL_REPORT_COLUMN_COUNT,
};

struct pl_report_columns {
	u32 count;
	enum pl_report_column columns[PL_REPORT_COLUMN_COUNT];
};

/* Reads a list such as "comm,symbol" into a struct pl_report_columns; it fits struct pl_option. */
bool pl_set_report_columns(void *field, const char *argument, GError **error);

/* These borrow their arguments. A table for each event; with no @columns, it has them all. */
struct pl_sink *pl_report_table_new(struct pl_buffer *out, struct pl_stream *stream,
				    const struct pl_report_columns *columns);
/* One of @folded and @flamegraph may be NULL. */
struct pl_sink *pl_report_stacks_new(struct pl_buffer *folded, struct pl_buffer *flamegraph, struct pl_stream *stream);
