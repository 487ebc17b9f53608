/* What a call's arguments mean, given their values: an operation decides what the later ones are, and which it ignores.
 */
#pragma once

#include "syscall/constants.h"
#include "trace_events.h"

struct pl_details {
	const struct pl_detail *of[PL_TRACE_SLOTS]; /* NULL where the argument's kind says all */
	u8 ignored;				    /* a bit for each slot */
};

/* The operations of @call, or NULL if it has none. Sets @slot to the argument that names one. */
const struct pl_constants *pl_operations_of(const struct pl_syscall *call, unsigned int *slot);
/* Those that hold whatever the other arguments are. @operation may be NULL. */
void pl_details_of_operation(struct pl_details *details, const struct pl_syscall *call,
			     const struct pl_constant *operation);
/* @args is NULL when they were not seen. */
void pl_details_of_call(struct pl_details *details, const struct pl_syscall *call, const u64 *args);

/* The options at a socket's @level, or NULL. */
const struct pl_form *pl_socket_options_at(u32 level);
