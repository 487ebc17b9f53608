/*
 * A value of a traced program that may be missing. Its type is a struct with PL_HINT_OPTIONAL, whose members are
 * "state" and "value". Unless the state is PL_STATE_PRESENT, the value's bytes mean nothing.
 */
#pragma once

#include "model/value.h"
#include "runtime/steps.h"

/* The offset of @value counts from the start of the @size bytes that follow the state. */
const struct pl_type *pl_optional_type(struct pl_types *types, const struct pl_member *value, u32 size);
/* "null", "(unreadable)" and so on. */
const char *pl_state_text(enum pl_state state);

static inline enum pl_state pl_optional_state(const struct pl_value *optional)
{
	struct pl_value state = pl_value_member(optional, &optional->type->members[0]);

	return pl_value_int(&state);
}

/* The state of the innermost optional around @part, which a path has led to in @type. False if there is none. */
bool pl_type_guard(const struct pl_type *type, const struct pl_member *part, struct pl_member *state);
/* Whether @part of @whole has such a guard that says that it is missing. */
bool pl_value_is_missing(const struct pl_value *whole, const struct pl_member *part);
