/* Finds the stacks of a stream, in its samples, in a field of its events or in a map, and gives each its weight. */
#pragma once

#include "output/profile/report.h"

/*
 * A sink that feeds @view, and finishes it unless the stream @is_old. Where the options name no map, and no event has a
 * stack, it takes the only map that has. It borrows its arguments.
 */
struct pl_sink *pl_weighted_stacks_new(struct pl_stream *stream, const struct pl_report_options *options,
				       struct pl_report_view *view, bool is_old, GError **error);

/* Gives such a sink a stack that is none of its stream's. It may change @stack. */
void pl_weighted_stacks_add(struct pl_sink *sink, struct pl_weighted_stack *stack);

/* Whether any event or map has stacks. */
bool pl_catalog_has_stacks(const struct pl_catalog *catalog);
