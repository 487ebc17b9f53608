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
	u32 wanted_bits; /* of a piece, whose location may then be narrowed. 0 where the caller narrows it by a type */
	bool has_wrong_high_bits;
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

/* Arithmetic gives the same low bits whatever the high ones are. So a narrowing that spares the wanted bits can go. */
static bool widen_for_arithmetic(struct evaluation *state)
{
	for (struct pl_location *value = state->stack; value < state->stack + state->depth; value++) {
		if (value->bit_offset || value->bit_size < MIN(state->wanted_bits, 64))
			return false;
		state->has_wrong_high_bits |= value->bit_size < 64;
		value->bit_size = 64;
		value->is_signed = false;
	}
	return true;
}

/* Keeps the low @bits of the value on top. */
static bool narrow(struct evaluation *state, u64 bits, bool is_signed)
{
	if (!state->wanted_bits || !state->depth || !bits)
		return false;

	struct pl_location *value = &state->stack[state->depth - 1];

	if (bits > value->bit_size)
		return !value->is_signed || is_signed || bits == 64;
	value->bit_size = bits;
	value->is_signed = is_signed;
	return true;
}

static bool mask_or_shift(struct evaluation *state, u8 operation)
{
	if (state->depth < 2 || !is_constant(&state->stack[state->depth - 1]))
		return false;

	u64 operand = state->stack[--state->depth].addend;
	struct pl_location *value = &state->stack[state->depth - 1];

	if (value->is_signed || (operation == DW_OP_shr && state->has_wrong_high_bits))
		return false;
	if (operation == DW_OP_and)
		return !(operand & (operand + 1)) && narrow(state, __builtin_popcountll(operand), false);
	if (operand >= value->bit_size)
		return false;
	value->bit_offset += operand;
	return narrow(state, value->bit_size - operand, false);
}

static bool convert(struct evaluation *state, Dwarf_Op *op)
{
	Dwarf_Die type;

	/* Without a type, it converts to the machine's word. */
	if (!op->number)
		return true;
	if (dwarf_getlocation_die(state->attribute, op, &type) != 0)
		return false;

	u64 encoding = pl_die_number(&type, DW_AT_encoding, 0), bits = 8 * pl_die_number(&type, DW_AT_byte_size, 0);
	const char *name = dwarf_diename(&type) ?: "";

	/* LLVM gives a type of one bit a whole byte, and the real size in its name. */
	if (g_str_has_suffix(name, "signed_1"))
		bits = 1;
	return encoding != DW_ATE_float &&
	       narrow(state, bits, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char);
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

/* Go writes expressions as blocks, which libdw refuses from DWARF 4 on. A short one has the same bytes in both forms.
 */
static Dwarf_Attribute *expression_attribute(Dwarf_Die *die, unsigned int name, Dwarf_Attribute *attribute)
{
	if (!dwarf_attr_integrate(die, name, attribute))
		return NULL;
	if (attribute->form == DW_FORM_block1 && *attribute->valp < 0x80)
		attribute->form = DW_FORM_exprloc;
	return attribute;
}

static bool push_frame_base(struct evaluation *state)
{
	Dwarf_Die host = state->site->host;
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	return find_expression(expression_attribute(&host, DW_AT_frame_base, &attribute), state->site, &ops, &count) &&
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
	if (op->atom == DW_OP_and || op->atom == DW_OP_shr)
		return mask_or_shift(state, op->atom);
	if (op->atom == DW_OP_convert || op->atom == DW_OP_GNU_convert)
		return convert(state, op);
	if (op->atom != DW_OP_stack_value && !widen_for_arithmetic(state))
		return false;
	if (state->has_wrong_high_bits && (op->atom == DW_OP_deref || op->atom == DW_OP_deref_size))
		return false;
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
	case DW_OP_deref_size:
		if (!state->depth || !pl_location_add_read(&state->stack[state->depth - 1], 0) ||
		    op->number > sizeof(u64))
			return false;
		state->stack[state->depth - 1].size = op->number;
		return narrow(state, 8 * op->number, false);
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
				    .attribute = expression_attribute(variable, DW_AT_location, &attribute) };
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

static bool uses_float_register(Dwarf_Attribute *attribute, Dwarf_Op *ops, size_t count)
{
	Dwarf_Attribute inner;
	Dwarf_Op *inner_ops;
	size_t inner_count;
	u64 number;

	for (size_t i = 0; i < count; i++) {
		bool is_entry_value = ops[i].atom == DW_OP_entry_value || ops[i].atom == DW_OP_GNU_entry_value;
		bool is_typed = ops[i].atom == DW_OP_regval_type || ops[i].atom == DW_OP_GNU_regval_type;

		if (is_entry_value && dwarf_getlocation_attr(attribute, &ops[i], &inner) == 0 &&
		    dwarf_getlocation(&inner, &inner_ops, &inner_count) == 0 && inner_count == 1)
			return uses_float_register(&inner, inner_ops, 1);
		if (is_typed ? ops[i].number >= pl_machine.register_count
			     : pl_op_is_register(&ops[i], &number) && number >= pl_machine.register_count)
			return true;
	}
	return false;
}

static bool block_value(const Dwarf_Block *block, u64 *value)
{
	*value = 0;
	if (block->length <= sizeof(*value))
		memcpy(value, block->data, block->length);
	return block->length <= sizeof(*value);
}

static void locate_piece(struct evaluation state, Dwarf_Op *ops, size_t count, struct pl_piece *piece)
{
	Dwarf_Block block;
	u64 value;

	state.wanted_bits = 8 * piece->size;
	if (!count) {
		piece->whereabouts = PL_OPTIMISED_OUT;
	} else if (count == 1 && dwarf_getlocation_implicit_value(state.attribute, ops, &block) == 0 &&
		   block_value(&block, &value)) {
		piece->storage.location = pl_location_of_constant(value);
	} else if (run(&state, ops, count, LEVEL_VARIABLE) &&
		   (state.is_value ? piece->size <= sizeof(u64) : !state.has_wrong_high_bits)) {
		piece->storage.location = state.stack[state.depth - 1];
		piece->storage.in_memory = !state.is_value;
		piece->storage.uses_ip = state.uses_ip;
	} else if (uses_float_register(state.attribute, ops, count)) {
		piece->whereabouts = PL_IN_FLOAT_REGISTER;
	} else {
		/* The compiler has kept what a pointer points to, and not the pointer. */
		bool is_gone = ops->atom == DW_OP_implicit_pointer || ops->atom == DW_OP_GNU_implicit_pointer;
		bool was_passed = ops->atom == DW_OP_entry_value || ops->atom == DW_OP_GNU_entry_value ||
				  ops->atom == DW_OP_GNU_parameter_ref;

		piece->whereabouts = is_gone || was_passed ? PL_OPTIMISED_OUT : PL_BEYOND_REACH;
	}
}

static void add_constant_piece(Dwarf_Die *variable, u32 size, GArray *pieces)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	Dwarf_Word value;

	if (size > sizeof(value) || !dwarf_attr_integrate(variable, DW_AT_const_value, &attribute))
		return;
	if (dwarf_formblock(&attribute, &block) == 0 ? !block_value(&block, &value) : !constant_value(variable, &value))
		return;

	const struct pl_piece piece = { .size = size, .storage.location = pl_location_of_constant(value) };

	g_array_append_val(pieces, piece);
}

void pl_pieces_of(struct pl_binary *binary, const struct pl_place *site, Dwarf_Die *variable, u32 size, GArray *pieces)
{
	Dwarf_Attribute attribute;
	const struct evaluation state = { .binary = binary,
					  .site = site,
					  .attribute = expression_attribute(variable, DW_AT_location, &attribute) };
	Dwarf_Op *ops;
	size_t count, first = 0;

	if (!state.attribute)
		return add_constant_piece(variable, size, pieces);

	bool is_listed = dwarf_getlocation(&attribute, &ops, &count) != 0;

	if (!find_expression(state.attribute, site, &ops, &count))
		g_array_append_vals(pieces, &(struct pl_piece){ .size = size, .whereabouts = PL_OPTIMISED_OUT }, 1);
	for (u32 offset = 0; first < count && offset < size;) {
		size_t end = first;

		while (end < count && ops[end].atom != DW_OP_piece)
			end++;

		struct pl_piece piece = { offset, MIN(end < count ? ops[end].number : size, size - offset),
					  .storage.is_listed = is_listed };

		locate_piece(state, ops + first, end - first, &piece);
		g_array_append_val(pieces, piece);
		offset += piece.size;
		first = end + 1;
	}
}

bool pl_entry_stack_pointer(struct pl_binary *binary, const struct pl_place *site, struct pl_location *location)
{
	struct evaluation state = { .binary = binary, .site = site };

	/* The canonical frame address is the stack pointer before the call, which may have pushed a return address. */
	if (!push_cfa(&state) || !add_constant(&state, -(u64)pl_machine.stack_arguments))
		return false;
	*location = state.stack[0];
	return true;
}
