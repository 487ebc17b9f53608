/* What the events of a recording become on a timeline. */
#pragma once

#include "model/catalog.h"

enum pl_shape {
	PL_SHAPE_INSTANT,
	PL_SHAPE_PRINT,
	PL_SHAPE_SPAN_BEGIN,
	PL_SHAPE_SPAN_END,
	PL_SHAPE_COUNTER,
	PL_SHAPE_CALL_ENTRY,
	PL_SHAPE_CALL_EXIT,
	PL_SHAPE_SWITCH,
};

/* How one event class is shown. */
struct pl_shape_plan {
	enum pl_shape shape;
	const char *call; /* NULL when the first field has the call's number */
	/* By shape: text; name; name, value; id, ret; prev_comm, prev_pid, next_pid. */
	struct pl_member fields[3];
};

/* One for each event of @catalog. The caller frees the array. */
struct pl_shape_plan *pl_plan_shapes(const struct pl_catalog *catalog);
