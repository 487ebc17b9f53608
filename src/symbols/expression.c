/* Evaluates a location expression over registers whose values are not known yet, which gives a pl_location. */
#include "symbols/expression.h"

#include "symbols/scopes.h"

#define STACK_SIZE 8

struct evaluation {
	struct pl_binary *binary;
	const struct pl_place *site;
	Dwarf_Attribute *attribute;
	struct pl_location stack[STACK_SIZE];
	u32 depth;
	bool is_value; /* and not an address */
	bool uses_ip;
};

/* The stages of a nested evaluation: a variable may use the frame base, and that the canonical frame address. */
enum level {
	LEVEL_VARIABLE,
	LEVEL_FRAME_BASE,
	LEVEL_CFA,
};

static bool run(struct evaluation *state, Dwarf_Op *ops, size_t count, enum level level);

static bool push(struct evaluation *state, struct pl_location value)
{
	if (state->depth == STACK_SIZE)
		return false;
	state->stack[state->depth++] = value;
	return true;
}

static bool push_register(struct evaluation *state, u64 number, s64 offset)
{
	if (number >= pl_machine.register_count)
		return false;

	struct pl_location value = pl_location_of_register(number);

	value.addend = offset;
	return push(state, value);
}

static bool is_constant(const struct pl_location *value)
{
	return value->base == PL_NO_REGISTER && value->index == PL_NO_REGISTER && !value->read_count;
}

/* Makes @value's only register its index. */
static bool multiply(struct pl_location *value, s64 factor)
{
	if (value->read_count || (value->base != PL_NO_REGISTER && value->index != PL_NO_REGISTER))
		return false;
	if (value->base != PL_NO_REGISTER) {
		value->index = value->base;
		value->base = PL_NO_REGISTER;
		value->scale = 1;
	}
	value->addend = (s64)((u64)value->addend * (u64)factor);
	return !__builtin_mul_overflow(value->scale, factor, &value->scale);
}

static bool add(struct pl_location *sum, struct pl_location term)
{
	if (sum->read_count || term.read_count)
		return false;
	if (term.base != PL_NO_REGISTER && sum->base != PL_NO_REGISTER && !multiply(&term, 1))
		return false;
	if (term.index != PL_NO_REGISTER && sum->index != PL_NO_REGISTER)
		return false;
	if (term.base != PL_NO_REGISTER)
		sum->base = term.base;
	if (term.index != PL_NO_REGISTER) {
		sum->index = term.index;
		sum->scale = term.scale;
	}
	sum->addend = (s64)((u64)sum->addend + (u64)term.addend);
	return true;
}

static bool combine(struct evaluation *state, u8 operation)
{
	if (state->depth < 2)
		return false;

	struct pl_location right = state->stack[--state->depth], *left = &state->stack[state->depth - 1];

	switch (operation) {
	case DW_OP_plus:
		return add(left, right);
	case DW_OP_minus:
		return multiply(&right, -1) && add(left, right);
	case DW_OP_mul:
		return is_constant(&right) && multiply(left, right.addend);
	default:
		return is_constant(&right) && (u64)right.addend < 31 && multiply(left, 1 << right.addend);
	}
}

static bool add_constant(struct evaluation *state, u64 value)
{
	return push(state, pl_location_of_constant(value)) && combine(state, DW_OP_plus);
}

/*
 * GCC gives a range of no length to a value that lasts from one statement to the next at the same address. Where a
 * function or a copy starts, the first one is the parameter as it was passed.
 */
static bool find_expression(Dwarf_Attribute *attribute, const struct pl_place *site, Dwarf_Op **ops, size_t *count)
{
	Dwarf_Addr base, start, end;
	Dwarf_Op *candidate;
	size_t length;

	*count = 0;
	for (ptrdiff_t at = 0;
	     (at = dwarf_getlocations(attribute, at, &base, &start, &end, &candidate, &length)) > 0;) {
		if (start > site->address || (site->address >= end && site->address != start))
			continue;
		*ops = candidate;
		*count = length;
		if (site->is_entry || site->is_inlined)
			break;
	}
	return *count;
}

static bool push_frame_base(struct evaluation *state)
{
	Dwarf_Die host = state->site->host;
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	return find_expression(dwarf_attr_integrate(&host, DW_AT_frame_base, &attribute), state->site, &ops, &count) &&
	       run(state, ops, count, LEVEL_FRAME_BASE);
}

static bool push_cfa(struct evaluation *state)
{
	Dwarf_Frame *frame = pl_binary_frame(state->binary, state->site->address);
	Dwarf_Op *ops;
	size_t count;

	return frame && dwarf_frame_cfa(frame, &ops, &count) == 0 && run(state, ops, count, LEVEL_CFA);
}

/* The file may be loaded anywhere, but its distance from the probed instruction is fixed. */
static bool push_address(struct evaluation *state, u64 address)
{
	state->uses_ip = true;
	return push_register(state, pl_machine.ip, (s64)(address - state->site->address));
}

/* What a register held when the function was called is known only at that moment. */
static bool push_entry_value(struct evaluation *state, Dwarf_Op *op)
{
	Dwarf_Attribute inner;
	Dwarf_Op *ops;
	size_t count;
	u64 number;

	return state->site->symbol && state->site->address == state->site->symbol->address &&
	       dwarf_getlocation_attr(state->attribute, op, &inner) == 0 &&
	       dwarf_getlocation(&inner, &ops, &count) == 0 && count == 1 && pl_op_is_register(ops, &number) &&
	       push_register(state, number, 0);
}

static bool apply(struct evaluation *state, Dwarf_Op *op, enum level level)
{
	Dwarf_Attribute indirect;
	Dwarf_Addr address;
	u64 number;
	s64 offset;

	if (pl_op_is_constant(op, &number))
		return push(state, pl_location_of_constant(number));
	if (pl_op_is_register_offset(op, &number, &offset))
		return push_register(state, number, offset);
	if (pl_op_is_register(op, &number)) {
		state->is_value |= level == LEVEL_VARIABLE;
		return push_register(state, number, 0);
	}
	switch (op->atom) {
	case DW_OP_fbreg:
		return level == LEVEL_VARIABLE && push_frame_base(state) && add_constant(state, op->number);
	case DW_OP_call_frame_cfa:
		return level != LEVEL_CFA && push_cfa(state);
	case DW_OP_addr:
		return push_address(state, op->number);
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		return dwarf_getlocation_attr(state->attribute, op, &indirect) == 0 &&
		       dwarf_formaddr(&indirect, &address) == 0 && push_address(state, address);
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		return push_entry_value(state, op);
	case DW_OP_plus_uconst:
		return add_constant(state, op->number);
	case DW_OP_plus:
	case DW_OP_minus:
	case DW_OP_mul:
	case DW_OP_shl:
		return combine(state, op->atom);
	case DW_OP_neg:
		return state->depth && multiply(&state->stack[state->depth - 1], -1);
	case DW_OP_deref:
		return state->depth && pl_location_add_read(&state->stack[state->depth - 1], 0);
	case DW_OP_stack_value:
		state->is_value = true;
		return true;
	default:
		return false;
	}
}

static bool run(struct evaluation *state, Dwarf_Op *ops, size_t count, enum level level)
{
	for (size_t i = 0; i < count; i++)
		if (!apply(state, &ops[i], level))
			return false;
	return state->depth > 0;
}

/* A variable may be kept in pieces. Narrows the expression to the one with the byte at *@offset. */
static void select_piece(Dwarf_Op **ops, size_t *count, u64 *offset)
{
	size_t start = 0;

	for (size_t i = 0; i < *count; i++) {
		if ((*ops)[i].atom != DW_OP_piece)
			continue;
		if (*offset < (*ops)[i].number) {
			*count = i;
			break;
		}
		*offset -= (*ops)[i].number;
		start = i + 1;
	}
	*ops += start;
	*count -= start;
}

static bool constant_value(Dwarf_Die *variable, Dwarf_Word *value)
{
	Dwarf_Attribute attribute;

	return dwarf_formudata(dwarf_attr_integrate(variable, DW_AT_const_value, &attribute), value) == 0;
}

bool pl_storage_of(struct pl_binary *binary, const struct pl_place *site, Dwarf_Die *variable, u64 offset,
		   struct pl_storage *storage, GError **error)
{
	Dwarf_Attribute attribute;
	struct evaluation state = { .binary = binary,
				    .site = site,
				    .attribute = dwarf_attr_integrate(variable, DW_AT_location, &attribute) };
	Dwarf_Word constant;
	Dwarf_Op *ops;
	size_t count = 0;

	if (!state.attribute && constant_value(variable, &constant)) {
		*storage = (struct pl_storage){ .location = pl_location_of_constant(constant), .offset = offset };
		return true;
	}
	if (find_expression(state.attribute, site, &ops, &count))
		select_piece(&ops, &count, &offset);
	if (count == 0)
		return pl_fail(error, PL_ERROR_SCRIPT, "is optimised out");
	if (!run(&state, ops, count, LEVEL_VARIABLE))
		return pl_fail(error, PL_ERROR_SCRIPT, "is kept in a form that a probe cannot read");
	*storage = (struct pl_storage){
		.location = state.stack[state.depth - 1],
		.in_memory = !state.is_value,
		.offset = offset,
		.is_listed = dwarf_getlocation(&attribute, &ops, &count) != 0,
		.uses_ip = state.uses_ip,
	};
	return true;
}
