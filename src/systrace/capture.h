/* Turns the system call table into the plans that tell the kernel side what to capture. */
#pragma once

#include "systrace/selection.h"
#include "trace_events.h"

#define PL_DEFAULT_PREVIEW 32

struct pl_capture_options {
	u64 preview;	 /* bytes of each buffer, up to PL_TRACE_MAX_PREVIEW */
	bool with_paths; /* the path behind each descriptor */
};

/* Fills @setup, which is zeroed, for this machine's two ABIs. */
void pl_trace_plan(struct pl_trace_setup *setup, const struct pl_call_selection *selection,
		   const struct pl_capture_options *options);
