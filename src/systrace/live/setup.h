/* Adds the kernel side of "probelet trace" to a session. The order of calls is: add, (prepare), start, (run). */
#pragma once

#include "live/session.h"
#include "systrace/capture.h"
#include "systrace/counts.h"

struct pl_syscall_trace {
	struct pl_call_selection selection;
	struct pl_capture_options capture;
	bool count_only;	/* the kernel counts the calls, and sends no event */
	bool sends_quick_calls; /* whatever the selection's min_duration, because a slow tree of calls shows them */
	/* Private. */
	struct pl_script *script;
	struct pl_trace_setup setup;
	struct pl_operation_plans operations;
};

bool pl_syscall_trace_add(struct pl_syscall_trace *trace, struct pl_session *session,
			  const struct pl_live_config *config, GError **error);
bool pl_syscall_trace_start(struct pl_syscall_trace *trace, GError **error);
/* For after the source's end. */
void pl_syscall_trace_read_counts(const struct pl_syscall_trace *trace, struct pl_call_counts *counts);
