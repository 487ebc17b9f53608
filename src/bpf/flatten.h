/*
 * The kernel adds up the stacks along each chain of calls, and allows 512 bytes in eight frames. A script may need all
 * of that for itself. Flattening takes probelet's own functions out of those chains, by inlining them.
 */
#pragma once

#include "bpf/asm.h"

/*
 * A call that only pl_flatten() can resolve. It inlines @body, whose stack then starts below the first @kept bytes of
 * @code's and overwrites the rest. @body gets r1 and r6, and keeps no register.
 */
void pl_asm_call_body(struct pl_asm *code, const struct pl_asm *body, u32 kept);

/*
 * A copy of the program at @entry, whose functions must all be complete. The copies are added to @functions. A script's
 * function still calls one of probelet's if inlining it would take more stack.
 */
const struct pl_asm *pl_flatten(const struct pl_asm *entry, GPtrArray *functions);
