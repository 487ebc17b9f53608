/* Generates the functions that put events into the rings. Each returns 0, or a negative errno for a lost event. */
#pragma once

#include "link/linker.h"

/* (const struct *). With @is_padded the struct is all initialised, and aligned and padded to 8 bytes. */
const struct pl_asm *pl_send_struct(const struct pl_caller *caller, const struct pl_channel *channel, bool is_padded);
/* (const struct *, u64 ids). The event is about the thread with those ids, and its channel takes no stacks. */
const struct pl_asm *pl_send_struct_for(const struct pl_caller *caller, const struct pl_channel *channel);
/* (const void *, size) */
const struct pl_asm *pl_send_payload(const struct pl_caller *caller, const struct pl_channel *channel, u32 cut_counter);
/* (the tracepoint's context) */
const struct pl_asm *pl_send_tracepoint(const struct pl_caller *caller, const struct pl_channel *channel);
/* (const u64 arguments[]) */
const struct pl_asm *pl_send_print(const struct pl_caller *caller, const struct pl_declared *print);
/* (const char *name, s64 value) */
const struct pl_asm *pl_send_mark(const struct pl_caller *caller, const struct pl_channel *channel);

/* Two steps for a function that has staged a record of its own. The first keeps r6 to r8. */
/* Names the task if need be, and sets r4 to the stack or NULL. */
void pl_send_prepare(const struct pl_caller *caller, struct pl_asm *code, const struct pl_channel *channel,
		     s16 context);
/* With the id in r1, the record in r2, its size in r3, and that r4. */
void pl_send_record(const struct pl_caller *caller, struct pl_asm *code, const struct pl_channel *channel);
