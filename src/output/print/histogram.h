/* A histogram's buckets, as bars with percentiles or as JSON. */
#pragma once

#include "base/buffer.h"
#include "model/value.h"

struct pl_histogram {
	struct pl_value counts; /* an array of integers, as model/map_rows.h describes it */
	bool is_linear, is_fine;
	bool is_foreign; /* a libbpf program's: see PL_HINT_POWERS and PL_HINT_STEPS */
	enum pl_hint unit;
	s64 min;
	s64 max;
	s64 step;
};

/* Whether the other two can print it. */
bool pl_histogram_is_sound(const struct pl_histogram *histogram);
/* The bars, and then the count and the percentiles on a line that the caller ends. */
void pl_histogram_put(struct pl_buffer *out, const struct pl_histogram *histogram);
/* A list of {"min","max","count"}, without the empty buckets. */
void pl_histogram_put_json(struct pl_buffer *out, const struct pl_histogram *histogram);
