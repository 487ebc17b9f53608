/*
 * Stands in for the helpers that send to a ring buffer or a perf event array. A reservation is a record in the outbox,
 * which is scratch memory, until it is submitted. In a lean program every record waits there until the body has ended,
 * so that the body needs no stack to send it. bpf/runtime/outputs.h has the outbox, and link/ringbuf.h what comes next.
 */
#pragma once

#include "link/linker.h"

struct pl_outbox_plan pl_outbox_plan(const struct pl_probe *probe, bool is_lean);

/*
 * Adds code in place of a call of @helper. Returns false, having added nothing, if that is not one of those helpers.
 * @context is the slot that has it, or 0.
 */
bool pl_outbox_replace_helper(const struct pl_caller *caller, struct pl_asm *code, s32 helper, s16 context);

/*
 * The function that sends what is left after the body, or NULL if the outbox is not used. It changes only r0 to r6.
 * Inline it, so that a kernel stack has as many of probelet's frames as it has in the body.
 */
const struct pl_asm *pl_outbox_emptier(const struct pl_caller *caller);
