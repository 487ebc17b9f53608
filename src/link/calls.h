/* The generated code by which a user probe follows calls. The routines are in bpf/runtime/calls.h. */
#pragma once

#include "link/wrapper.h"

/* After the target check. Leaves the wrapper unless this hit begins or ends a call, so that the body is to run. */
void pl_calls_check(struct pl_wrapper *wrapper);
/* Before the fetch: keeps where the call is, for the timers and holds of the body. */
void pl_calls_prepare_timers(const struct pl_wrapper *wrapper);

/* The code for timer_start() and timer_stop(). */
void pl_timer_add_start(struct pl_linker *linker, struct pl_asm *code, const struct pl_site *site,
			const struct pl_declared *timer);
void pl_timer_add_stop(struct pl_linker *linker, struct pl_asm *code, const struct pl_declared *timer);
/* The same for PL_CALL_TIMER_KEEP and PL_CALL_TIMER_KEPT. */
void pl_timer_add_keep(const struct pl_caller *caller, struct pl_asm *code, const struct pl_site *site,
		       const struct pl_declared *timer);
void pl_timer_add_take(const struct pl_caller *caller, struct pl_asm *code, const struct pl_declared *timer);

/* The code for PL_CALL_BEGIN_HOLD and PL_CALL_END_HOLD. */
void pl_hold_add_begin(struct pl_linker *linker, struct pl_asm *code, const struct pl_site *site);
void pl_hold_add_end(const struct pl_caller *caller, struct pl_asm *code);
