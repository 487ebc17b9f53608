#include "systrace/live/function_counts.h"

#include "live/bpf/counted_calls.h"

static void add_row(void *counts, const char *function, const struct pl_function_count *count)
{
	const struct pl_function_row row = {
		.function = function,
		.count = {
			.calls = count->calls,
			.timed = count->timed,
			.total = count->total,
			.min = count->timed ? ~count->inverted_min : 0,
			.max = count->max,
		},
	};

	pl_function_counts_add(counts, &row);
}

void pl_function_counts_read(struct pl_function_counts *counts, const struct pl_script_set *set)
{
	pl_counted_calls_read(set, add_row, counts);
}
