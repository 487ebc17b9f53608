#include "model/optional.h"

static const struct pl_enumerator states[PL_STATE_COUNT] = {
	{ "absent", PL_STATE_ABSENT },
	{ "present", PL_STATE_PRESENT },
	{ "null", PL_STATE_NULL },
	{ "unreadable", PL_STATE_UNREADABLE },
	{ "optimised_out", PL_STATE_OPTIMISED_OUT },
	{ "in_float_register", PL_STATE_IN_FLOAT_REGISTER },
	{ "too_large", PL_STATE_TOO_LARGE },
};

static const struct pl_type state_type = { PL_TYPE_ENUM, .name = "state", .size = 1, .count = PL_STATE_COUNT,
					   .enumerators = states };

const struct pl_type *pl_optional_type(struct pl_types *types, const struct pl_member *value, u32 size)
{
	struct pl_member *members = pl_types_alloc(types, 2 * sizeof(*members));
	struct pl_type *type = pl_types_alloc(types, sizeof(*type));

	members[0] = (struct pl_member){ "state", &state_type, 0, 0 };
	members[1] = (struct pl_member){ "value", value->type, 8 + value->bit_offset, value->bit_size };
	*type = (struct pl_type){ PL_TYPE_STRUCT, PL_HINT_OPTIONAL, "", 1 + size, .count = 2, .members = members };
	return type;
}

const char *pl_state_text(enum pl_state state)
{
	switch (state) {
	case PL_STATE_ABSENT:
	case PL_STATE_NULL:
		return "null";
	case PL_STATE_OPTIMISED_OUT:
		return "(optimised out)";
	case PL_STATE_IN_FLOAT_REGISTER:
		return "(in a floating-point register)";
	case PL_STATE_TOO_LARGE:
		return "(too large)";
	default:
		return "(unreadable)";
	}
}

/* Moves @outer to its member or element that holds the bit at @offset. No optional lies inside a union. */
static bool enter(struct pl_member *outer, u32 offset)
{
	const struct pl_type *type = outer->type;
	u32 inside = offset - outer->bit_offset;

	if (type->kind == PL_TYPE_ARRAY && type->element->size) {
		outer->type = type->element;
		outer->bit_offset += inside - inside % (8 * type->element->size);
		return true;
	}
	for (u32 i = 0; type->kind == PL_TYPE_STRUCT && i < type->count; i++) {
		const struct pl_member *member = &type->members[i];

		if (inside >= member->bit_offset &&
		    inside - member->bit_offset < (member->bit_size ?: 8 * member->type->size)) {
			outer->type = member->type;
			outer->bit_offset += member->bit_offset;
			return true;
		}
	}
	return false;
}

bool pl_type_guard(const struct pl_type *type, const struct pl_member *part, struct pl_member *state)
{
	struct pl_member outer = { .type = type };
	bool is_found = false;

	while (outer.type != part->type) {
		if (pl_type_is_optional(outer.type)) {
			*state = outer.type->members[0];
			state->bit_offset += outer.bit_offset;
			is_found = true;
		}
		if (!enter(&outer, part->bit_offset))
			break;
	}
	return is_found;
}

bool pl_value_is_missing(const struct pl_value *whole, const struct pl_member *part)
{
	struct pl_member guard;

	if (!pl_type_guard(whole->type, part, &guard))
		return false;

	struct pl_value state = pl_value_member(whole, &guard);

	return pl_value_int(&state) != PL_STATE_PRESENT;
}
