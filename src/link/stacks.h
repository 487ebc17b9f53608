/* The code that takes a stack: for an event, or as an id. linker.h says when the context is there for it. */
#pragma once

#include "link/linker.h"

/*
 * Sets r0 to a struct pl_callchain of the current stack, but for what is left to a copy. It keeps r6 to r8. @caller
 * stands for @code itself.
 */
void pl_stacks_take(const struct pl_caller *caller, struct pl_asm *code, s16 context, u32 parts, u32 max_frames);
/* The same, complete, for an event of @channel. A copy of the user stack is sent now. */
void pl_stacks_take_for(const struct pl_caller *caller, struct pl_asm *code, s16 context,
			const struct pl_channel *channel);
/* The function behind kernel_stack(), user_stack() and whole_stack(). */
const struct pl_asm *pl_stacks_id(const struct pl_caller *caller, u32 parts);
/* In place of bpf_get_stackid(): calls it, and sends the stack of an id that is new. */
const struct pl_asm *pl_stacks_map_id(const struct pl_caller *caller);
