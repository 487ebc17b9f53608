#include "symbols/unwind.h"

#include <dwarf.h>

#include "symbols/expression.h"

#define MAX_DEPTH 16

struct evaluation {
	const struct pl_unwinder *frame;
	u64 cfa;
	u64 stack[MAX_DEPTH];
	size_t depth;
};

static void set_register(struct pl_unwinder *unwinder, u32 number, u64 value)
{
	unwinder->registers[number] = value;
	unwinder->known |= 1ULL << number;
}

static bool get_register(const struct pl_unwinder *unwinder, u64 number, u64 *value)
{
	if (number >= pl_machine.register_count || !(unwinder->known & 1ULL << number))
		return false;
	*value = unwinder->registers[number];
	return true;
}

static bool read_stack(const struct pl_unwinder *unwinder, u64 address, u64 *value)
{
	u64 offset = address - unwinder->stack_start;

	if (offset > unwinder->stack_size || unwinder->stack_size - offset < sizeof(*value))
		return false;
	memcpy(value, unwinder->stack + offset, sizeof(*value));
	return true;
}

bool pl_unwind_start(struct pl_unwinder *unwinder, u64 mask, const u64 *values, const u8 *stack, size_t stack_size)
{
	*unwinder = (struct pl_unwinder){ .stack = stack, .stack_size = stack_size };
	for (u32 i = 0; i < pl_machine.register_count; i++) {
		u64 bit = 1ULL << pl_machine.registers[i].perf_index;

		if (mask & bit)
			set_register(unwinder, i, values[__builtin_popcountll(mask & (bit - 1))]);
	}
	return get_register(unwinder, pl_machine.ip, &unwinder->ip) &&
	       get_register(unwinder, pl_machine.sp, &unwinder->stack_start);
}

static bool push(struct evaluation *state, u64 value)
{
	if (state->depth == MAX_DEPTH)
		return false;
	state->stack[state->depth++] = value;
	return true;
}

/* The operators that compilers and the C library use: for PLT stubs, realigned stacks and signal frames. */
static bool combine(u8 operator, u64 * left, u64 right)
{
	switch (operator) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_ge:
		*left = (s64)*left >= (s64)right;
		return true;
	default:
		return false;
	}
}

static bool apply(struct evaluation *state, const Dwarf_Op *op)
{
	u64 number, value;
	s64 offset;

	if (pl_op_is_constant(op, &value))
		return push(state, value);
	if (pl_op_is_register_offset(op, &number, &offset))
		return get_register(state->frame, number, &value) && push(state, value + offset);
	if (op->atom == DW_OP_call_frame_cfa)
		return push(state, state->cfa);
	if (state->depth == 0)
		return false;

	u64 *top = &state->stack[state->depth - 1];

	if (op->atom == DW_OP_plus_uconst)
		return combine(DW_OP_plus, top, op->number);
	if (op->atom == DW_OP_deref)
		return read_stack(state->frame, *top, top);
	return --state->depth > 0 && combine(op->atom, top - 1, *top);
}

static bool evaluate(const struct pl_unwinder *frame, u64 cfa, const Dwarf_Op *ops, size_t count, u64 *result)
{
	struct evaluation state = { .frame = frame, .cfa = cfa };

	for (size_t i = 0; i < count; i++)
		if (!apply(&state, &ops[i]))
			return false;
	if (state.depth > 0)
		*result = state.stack[state.depth - 1];
	return state.depth > 0;
}

static bool recover_register(const struct pl_unwinder *frame, Dwarf_Frame *rule, u64 cfa, u32 number, bool is_link,
			     u64 *value)
{
	Dwarf_Op storage[3], *ops;
	size_t count;
	u64 other, address;

	if (dwarf_frame_register(rule, (int)number, storage, &ops, &count) != 0)
		return false;
	/* libdw calls some preserved registers undefined. Only for the return address does that mean something. */
	if (count == 0)
		return !(ops && is_link) && get_register(frame, number, value);
	if (count == 1 && pl_op_is_register(ops, &other))
		return get_register(frame, other, value);
	if (ops[count - 1].atom == DW_OP_stack_value)
		return evaluate(frame, cfa, ops, count - 1, value);
	if (!evaluate(frame, cfa, ops, count, &address))
		return false;
	/* In an epilogue, a rule still names the slot of a register that has just been popped from it. */
	if (address < frame->stack_start && !is_link)
		return get_register(frame, number, value);
	return read_stack(frame, address, value);
}

/* Callers lie higher on the stack. Insisting on that ends every walk. */
static bool move_to(struct pl_unwinder *unwinder, struct pl_unwinder *caller, u64 ip, u64 sp)
{
	u64 old_sp = unwinder->registers[pl_machine.sp];

	caller->ip = ip & pl_machine.code_address_mask;
	if (caller->ip == 0 || sp < old_sp || (sp == old_sp && unwinder->is_return))
		return false;
	set_register(caller, pl_machine.ip, caller->ip);
	set_register(caller, pl_machine.sp, sp);
	*unwinder = *caller;
	return true;
}

bool pl_unwind_step(struct pl_unwinder *unwinder, Dwarf_Frame *rule)
{
	struct pl_unwinder caller = *unwinder;
	bool is_signal;
	int link = dwarf_frame_info(rule, NULL, NULL, &is_signal);
	u64 cfa, value;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(rule, &ops, &count) != 0 || !evaluate(unwinder, 0, ops, count, &cfa))
		return false;
	caller.known = 0;
	caller.is_return = !is_signal;
	for (u32 i = 0; i < pl_machine.register_count; i++)
		if (recover_register(unwinder, rule, cfa, i, (int)i == link, &value))
			set_register(&caller, i, value);
	return get_register(&caller, link, &value) && move_to(unwinder, &caller, value, cfa);
}

bool pl_unwind_step_by_frame_pointer(struct pl_unwinder *unwinder)
{
	struct pl_unwinder caller = *unwinder;
	u64 fp, saved_fp, ip;

	if (!get_register(unwinder, pl_machine.fp, &fp) || !read_stack(unwinder, fp, &saved_fp) ||
	    !read_stack(unwinder, fp + sizeof(fp), &ip))
		return false;
	caller.known = 0;
	caller.is_return = true;
	set_register(&caller, pl_machine.fp, saved_fp);
	return move_to(unwinder, &caller, ip, fp + 2 * sizeof(fp));
}

bool pl_unwind_returns_through(Dwarf_Frame *rule, int number)
{
	Dwarf_Op storage[3], *ops;
	size_t count;

	if (dwarf_frame_info(rule, NULL, NULL, NULL) != number)
		return false;
	if (dwarf_frame_register(rule, number, storage, &ops, &count) != 0)
		return false;
	/* This is how libdw says "same value". With @ops set it would be "undefined", as in a thread's first function.
	 */
	return count == 0 && !ops;
}
