/* Writes the steps (bpf/runtime/steps.h) that fill a shape's record at one place. */
#pragma once

#include "values/shape.h"

/* Appends struct pl_step to @steps. With @in_kernel, the variables and what they point to are the kernel's. */
void pl_steps_of_variables(GArray *steps, const struct pl_shape *shape, const GArray *variables, bool in_kernel);
/*
 * Appends those that put a struct pl_call_place at @offset in the record, for the call whose stack pointer was
 * @entry_sp at its entry. @flags is that member's value, and @tid_offset is where the kernel's task has its id.
 */
void pl_steps_of_call_place(GArray *steps, u32 offset, const struct pl_location *entry_sp, bool is_go, u32 flags,
			    u32 tid_offset);
/* The same for a kernel function. */
void pl_steps_of_kernel_place(GArray *steps, u32 offset, u32 tid_offset);
