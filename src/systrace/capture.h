/* Turns the system call table into the plans that tell the kernel side what to capture. */
#pragma once

#include "systrace/selection.h"
#include "trace_events.h"

#define PL_DEFAULT_PREVIEW 32

struct pl_capture_options {
	u64 preview;	 /* bytes of each buffer, up to PL_TRACE_MAX_PREVIEW */
	bool with_paths; /* the path behind each descriptor */
};

/* For each operation that captures something else than the rest of its call. */
struct pl_operation_plans {
	u32 count;
	struct pl_trace_operation keys[PL_TRACE_MAX_OPERATIONS];
	struct pl_trace_plan plans[PL_TRACE_MAX_OPERATIONS];
};

/* Fills @setup and @operations, which are zeroed, for this machine's two ABIs. */
void pl_trace_plan(struct pl_trace_setup *setup, struct pl_operation_plans *operations,
		   const struct pl_call_selection *selection, const struct pl_capture_options *options);
