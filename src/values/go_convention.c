/* Go's ABIInternal: each number or pointer in a value gets a register, or else all of that value is on the stack. */
#include "values/convention.h"

#define WORD 8
/* Of the first parameter on the stack, from the stack pointer at the entry. */
#define STACK_START 8

struct usage {
	u32 integers, floats;
};

static bool take_registers(struct pl_variable *variable, struct pl_source_type *type, u32 offset, struct usage *usage)
{
	if (type->kind == PL_SOURCE_ARRAY)
		return !type->count || (type->count == 1 && take_registers(variable, type->target, offset, usage));
	if (type->kind == PL_SOURCE_STRUCT) {
		for (const struct pl_source_member *member = type->members; member < type->members + type->count;
		     member++)
			if (!take_registers(variable, member->type, offset + member->bit_offset / 8, usage))
				return false;
		return true;
	}
	/* Only a complex number is opaque. */
	if (type->kind == PL_SOURCE_OPAQUE || pl_source_is_float(type)) {
		usage->floats += type->kind == PL_SOURCE_OPAQUE ? 2 : 1;
		pl_variable_add_missing(variable, offset, type->size, PL_IN_FLOAT_REGISTER);
		return usage->floats <= pl_machine.go_float_argument_count;
	}
	if (usage->integers == pl_machine.go_argument_count)
		return false;
	pl_variable_add_piece(variable, offset, type->size,
			      pl_location_of_register(pl_machine.go_arguments[usage->integers++]), false);
	return true;
}

static u64 alignment_of(const struct pl_source_type *type)
{
	u64 alignment = 1;

	if (type->kind == PL_SOURCE_ARRAY)
		return alignment_of(type->target);
	if (type->kind != PL_SOURCE_STRUCT)
		return CLAMP(type->kind == PL_SOURCE_OPAQUE ? type->size / 2 : type->size, 1, WORD);
	for (u64 i = 0; i < type->count; i++)
		alignment = MAX(alignment, alignment_of(type->members[i].type));
	return alignment;
}

/* Returns where the stack goes on. */
static u64 pass(GArray *variables, u64 stack)
{
	struct usage usage = { 0 };

	for (guint i = 0; i < variables->len; i++) {
		struct pl_variable *variable = &g_array_index(variables, struct pl_variable, i);
		struct pl_location address = pl_location_of_register(pl_machine.sp);
		struct usage after = usage;

		if (variable->type->size && take_registers(variable, variable->type, 0, &after)) {
			usage = after;
			continue;
		}
		g_array_set_size(variable->pieces, 0);
		stack = PL_ROUND_UP(stack, alignment_of(variable->type));
		address.addend = (s64)stack;
		pl_variable_add_piece(variable, 0, variable->type->size, address, true);
		stack += variable->type->size;
	}
	return PL_ROUND_UP(stack, WORD);
}

void pl_go_pass(GArray *parameters, GArray *results)
{
	pass(results, pass(parameters, STACK_START));
}

/* Gives the pieces from *@next on the offsets of the numbers and pointers in @type. False if their sizes differ. */
static bool place_pieces(GArray *pieces, guint *next, const struct pl_source_type *type, u32 offset)
{
	if (type->kind == PL_SOURCE_ARRAY)
		return !type->count || (type->count == 1 && place_pieces(pieces, next, type->target, offset));
	for (u64 i = 0; type->kind == PL_SOURCE_STRUCT && i < type->count; i++)
		if (!place_pieces(pieces, next, type->members[i].type, offset + type->members[i].bit_offset / 8))
			return false;
	if (type->kind == PL_SOURCE_STRUCT)
		return true;
	if (*next == pieces->len || g_array_index(pieces, struct pl_piece, *next).size != type->size)
		return false;
	g_array_index(pieces, struct pl_piece, (*next)++).offset = offset;
	return true;
}

void pl_go_restore_padding(struct pl_variable *variable)
{
	u64 described = 0;
	guint next = 0;

	for (guint i = 0; i < variable->pieces->len; i++)
		described += g_array_index(variable->pieces, struct pl_piece, i).size;
	if (!described || described == variable->type->size)
		return;
	if (place_pieces(variable->pieces, &next, variable->type, 0) && next == variable->pieces->len)
		return;
	g_array_set_size(variable->pieces, 0);
	pl_variable_add_missing(variable, 0, variable->type->size, PL_BEYOND_REACH);
}
