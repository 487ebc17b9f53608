/* How often each function of --calls was called and how long that took, whether the kernel counted or a reader did. */
#pragma once

#include "systrace/counts.h"

struct pl_function_row {
	const char *function; /* borrowed */
	struct pl_trace_count count;
};

struct pl_function_counts;

struct pl_function_counts *pl_function_counts_new(void);
void pl_function_counts_free(struct pl_function_counts *counts);

void pl_function_counts_add(struct pl_function_counts *counts, const struct pl_function_row *row);
/* Gives each struct pl_function_row, by falling total time. The caller frees the list alone. */
GList *pl_function_counts_finish(struct pl_function_counts *counts);

static inline u64 pl_function_row_untimed(const struct pl_function_row *row)
{
	return row->count.calls - MIN(row->count.calls, row->count.timed);
}
