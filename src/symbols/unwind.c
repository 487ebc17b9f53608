#include "symbols/unwind.h"

#include <dwarf.h>

#include "symbols/expression.h"

#define MAX_DEPTH 16
/* The caller's frame pointer, and the return address. */
#define FRAME_RECORD_SIZE (2 * sizeof(u64))

struct evaluation {
	const struct pl_unwinder *frame;
	u64 cfa;
	u64 stack[MAX_DEPTH];
	size_t depth;
};

static struct pl_saved_register on_stack(u64 address)
{
	return (struct pl_saved_register){ PL_SAVED_ON_STACK, address };
}

static struct pl_saved_register with_value(u64 value)
{
	return (struct pl_saved_register){ PL_SAVED_VALUE, value };
}

static const struct pl_stack_piece *piece_with(const struct pl_unwinder *unwinder, u64 address)
{
	for (size_t i = 0; i < unwinder->piece_count; i++) {
		const struct pl_stack_piece *piece = &unwinder->pieces[i];
		u64 offset = address - piece->address;

		if (offset < piece->size && piece->size - offset >= sizeof(u64))
			return piece;
	}
	return NULL;
}

static bool load(const struct pl_unwinder *unwinder, struct pl_saved_register saved, bool is_pointer, u64 *value)
{
	if (saved.kind == PL_SAVED_UNKNOWN)
		return false;
	if (saved.kind == PL_SAVED_VALUE) {
		*value = saved.word;
		return true;
	}
	if (saved.kind == PL_SAVED_IN_REGISTER) {
		*value = unwinder->innermost[saved.word];
	} else {
		const struct pl_stack_piece *piece = piece_with(unwinder, saved.word);

		if (!piece)
			return false;
		memcpy(value, piece->bytes + (saved.word - piece->address), sizeof(*value));
	}
	*value &= pl_machine.code_address_mask;
	if (unwinder->inputs) {
		struct pl_unwind_input input = { saved.kind == PL_SAVED_IN_REGISTER, is_pointer, saved.word, *value };

		g_array_append_val(unwinder->inputs, input);
	}
	return true;
}

static bool get_pointer(const struct pl_unwinder *unwinder, u64 number, u64 *value)
{
	return number < pl_machine.register_count && load(unwinder, unwinder->registers[number], true, value);
}

static void set_place(struct pl_unwinder *unwinder, u64 ip, u64 sp)
{
	unwinder->ip = ip;
	unwinder->sp = sp;
	unwinder->registers[pl_machine.ip] = with_value(ip);
	unwinder->registers[pl_machine.sp] = with_value(sp);
}

static void start(struct pl_unwinder *unwinder, u64 known)
{
	for (u32 i = 0; i < pl_machine.register_count; i++)
		unwinder->registers[i] =
			(struct pl_saved_register){ known >> i & 1 ? PL_SAVED_IN_REGISTER : PL_SAVED_UNKNOWN, i };
	unwinder->is_return = unwinder->came_by_frame_pointer = false;
	set_place(unwinder, unwinder->innermost[pl_machine.ip], unwinder->innermost[pl_machine.sp]);
}

bool pl_unwind_start(struct pl_unwinder *unwinder, u64 mask, const u64 *values)
{
	u64 known = 0;

	for (u32 i = 0; i < pl_machine.register_count; i++) {
		u64 bit = 1ULL << pl_machine.registers[i].perf_index;

		unwinder->innermost[i] = mask & bit ? values[__builtin_popcountll(mask & (bit - 1))] : 0;
		known |= mask & bit ? 1ULL << i : 0;
	}
	start(unwinder, known);
	return known >> pl_machine.ip & known >> pl_machine.sp & 1;
}

void pl_unwind_start_from_context(struct pl_unwinder *unwinder, const u64 *registers)
{
	for (u32 i = 0; i < pl_machine.register_count; i++)
		unwinder->innermost[i] = registers[pl_machine.registers[i].offset / sizeof(u64)];
	start(unwinder, UINT64_MAX);
}

static bool push(struct evaluation *state, u64 value)
{
	if (state->depth == MAX_DEPTH)
		return false;
	state->stack[state->depth++] = value;
	return true;
}

/* The operators that compilers and the C library use: for PLT stubs, realigned stacks and signal frames. */
static bool combine(u8 atom, u64 *left, u64 right)
{
	switch (atom) {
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
		return get_pointer(state->frame, number, &value) && push(state, value + offset);
	if (op->atom == DW_OP_call_frame_cfa)
		return push(state, state->cfa);
	if (state->depth == 0)
		return false;

	u64 *top = &state->stack[state->depth - 1];

	if (op->atom == DW_OP_plus_uconst)
		return combine(DW_OP_plus, top, op->number);
	if (op->atom == DW_OP_deref)
		return load(state->frame, on_stack(*top), true, top);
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

/* Goes to the caller, whose other registers are already in place. */
static enum pl_unwind_result return_to(struct pl_unwinder *unwinder, struct pl_saved_register return_address, u64 sp)
{
	u64 ip;

	if (!load(unwinder, return_address, false, &ip) || !ip)
		return PL_UNWOUND_LOST;
	set_place(unwinder, ip, sp);
	unwinder->is_return = true;
	unwinder->came_by_frame_pointer = false;
	if (pl_machine.has_link_register)
		unwinder->registers[pl_machine.link_register].kind = PL_SAVED_UNKNOWN;
	return PL_UNWOUND_CALLER;
}

/* The same to a frame that a signal has interrupted, which may be on another stack. */
static enum pl_unwind_result resume_at(struct pl_unwinder *unwinder, struct pl_saved_register address, u64 sp)
{
	u64 ip;

	if (!load(unwinder, address, false, &ip) || !ip)
		return PL_UNWOUND_LOST;
	set_place(unwinder, ip, sp);
	unwinder->is_return = unwinder->came_by_frame_pointer = false;
	return PL_UNWOUND_CALLER;
}

/* Callers lie higher on the stack. Insisting on that ends every walk. */
static bool is_further_out(const struct pl_unwinder *unwinder, u64 sp)
{
	return sp > unwinder->sp || (sp == unwinder->sp && !unwinder->is_return);
}

/* In an epilogue, a rule still names the slot of a register that has just been popped from it. */
static bool was_popped(const struct pl_unwinder *unwinder, u64 address)
{
	return address < unwinder->sp && !piece_with(unwinder, address);
}

/*
 * On arm64 a frame record is anywhere in its frame, so it does not give the caller's sp. The caller's own record does.
 */
static bool find_frame_address(const struct pl_unwinder *unwinder, const struct pl_unwind_rule *rule, u64 *cfa)
{
	bool lacks_sp = pl_machine.has_link_register && unwinder->came_by_frame_pointer && rule->base == pl_machine.sp;
	u32 base = rule->base;
	s64 offset = rule->offset;

	for (u32 i = 0; lacks_sp && i < rule->saved_count; i++) {
		if (rule->saved[i] == pl_machine.fp) {
			base = pl_machine.fp;
			offset = -(s64)rule->saved_at[i];
			lacks_sp = false;
		}
	}
	if (lacks_sp || !get_pointer(unwinder, base, cfa))
		return false;
	*cfa += offset;
	return true;
}

static enum pl_unwind_result step_plainly(struct pl_unwinder *unwinder, const struct pl_unwind_rule *rule)
{
	u64 cfa;

	if (!find_frame_address(unwinder, rule, &cfa) || !is_further_out(unwinder, cfa))
		return PL_UNWOUND_LOST;
	for (u32 i = 0; i < rule->saved_count; i++)
		if (rule->saved[i] == rule->link || !was_popped(unwinder, cfa + rule->saved_at[i]))
			unwinder->registers[rule->saved[i]] = on_stack(cfa + rule->saved_at[i]);
	return return_to(unwinder, unwinder->registers[rule->link], cfa);
}

static struct pl_saved_register recover_register(const struct pl_unwinder *unwinder, Dwarf_Frame *frame, u64 cfa,
						 u32 number)
{
	const struct pl_saved_register unknown = { PL_SAVED_UNKNOWN };
	Dwarf_Op storage[3], *ops;
	size_t count;
	u64 other, result;

	if (dwarf_frame_register(frame, (int)number, storage, &ops, &count) != 0)
		return unknown;
	if (count == 0)
		return unwinder->registers[number];
	if (count == 1 && pl_op_is_register(ops, &other))
		return other < pl_machine.register_count ? unwinder->registers[other] : unknown;
	if (ops[count - 1].atom == DW_OP_stack_value)
		return evaluate(unwinder, cfa, ops, count - 1, &result) ? with_value(result) : unknown;
	if (!evaluate(unwinder, cfa, ops, count, &result))
		return unknown;
	return was_popped(unwinder, result) ? unwinder->registers[number] : on_stack(result);
}

static enum pl_unwind_result step_generally(struct pl_unwinder *unwinder, const struct pl_unwind_rule *rule)
{
	Dwarf_Frame *frame = pl_binary_frame(rule->binary, rule->address);
	struct pl_saved_register caller[PL_MAX_REGISTERS];
	Dwarf_Op *ops;
	size_t count;
	u64 cfa;

	if (dwarf_frame_cfa(frame, &ops, &count) != 0 || !evaluate(unwinder, 0, ops, count, &cfa))
		return PL_UNWOUND_LOST;
	if (!rule->is_signal && !is_further_out(unwinder, cfa))
		return PL_UNWOUND_LOST;
	for (u32 i = 0; i < pl_machine.register_count; i++)
		caller[i] = recover_register(unwinder, frame, cfa, i);
	memcpy(unwinder->registers, caller, pl_machine.register_count * sizeof(*caller));
	if (rule->is_signal)
		return resume_at(unwinder, unwinder->registers[rule->link], cfa);
	return return_to(unwinder, unwinder->registers[rule->link], cfa);
}

/* The kernel has saved the registers in the order of their numbers. */
static enum pl_unwind_result step_over_signal(struct pl_unwinder *unwinder)
{
	u64 start = unwinder->sp + pl_machine.signal_registers, sp;

	for (u32 i = 0; i < pl_machine.register_count; i++)
		unwinder->registers[i] = on_stack(start + i * sizeof(u64));
	if (!get_pointer(unwinder, pl_machine.sp, &sp))
		return PL_UNWOUND_LOST;
	return resume_at(unwinder, unwinder->registers[pl_machine.ip], sp);
}

/* For a function that has not touched the frame pointer, and has taken @size bytes of the stack. */
static enum pl_unwind_result step_without_record(struct pl_unwinder *unwinder, u64 size)
{
	u64 end = unwinder->sp + size;

	if (!pl_machine.has_link_register)
		return return_to(unwinder, on_stack(end), end + sizeof(u64));
	return return_to(unwinder, size ? on_stack(unwinder->sp) : unwinder->registers[pl_machine.link_register], end);
}

static enum pl_unwind_result step_after_clone(struct pl_unwinder *unwinder)
{
	u64 result;

	if (!load(unwinder, unwinder->registers[pl_machine.result], false, &result))
		return PL_UNWOUND_LOST;
	return result ? step_without_record(unwinder, 0) : PL_UNWOUND_ROOT;
}

static enum pl_unwind_result step_by_frame_pointer(struct pl_unwinder *unwinder)
{
	u64 fp;

	if (!get_pointer(unwinder, pl_machine.fp, &fp))
		return PL_UNWOUND_LOST;
	if (!fp && unwinder->came_by_frame_pointer)
		return PL_UNWOUND_ROOT;

	bool is_on_other_stack = piece_with(unwinder, fp) != piece_with(unwinder, unwinder->sp);

	if (fp % sizeof(u64) || (fp + FRAME_RECORD_SIZE <= unwinder->sp && !is_on_other_stack))
		return PL_UNWOUND_LOST;
	/* Nothing says where such code has saved the other registers. */
	memset(unwinder->registers, 0, sizeof(unwinder->registers));
	unwinder->registers[pl_machine.fp] = on_stack(fp);

	enum pl_unwind_result result = return_to(unwinder, on_stack(fp + sizeof(u64)), fp + FRAME_RECORD_SIZE);

	unwinder->came_by_frame_pointer = true;
	return result;
}

static enum pl_unwind_result step_by_link_register(struct pl_unwinder *unwinder)
{
	u64 link, fp, recorded;

	if (!load(unwinder, unwinder->registers[pl_machine.link_register], false, &link) ||
	    !get_pointer(unwinder, pl_machine.fp, &fp))
		return PL_UNWOUND_LOST;
	if (load(unwinder, on_stack(fp + sizeof(u64)), false, &recorded) && recorded == link)
		return step_by_frame_pointer(unwinder);

	/* The frame record is the caller's, and so tells where the caller's frame is. */
	enum pl_unwind_result result = return_to(unwinder, with_value(link), unwinder->sp);

	unwinder->came_by_frame_pointer = true;
	return result;
}

/*
 * An innermost function may have no frame record, or not yet. Go keeps it at the top of the frame, or on arm64 below
 * it.
 */
static enum pl_unwind_result step_in_go(struct pl_unwinder *unwinder, u64 size)
{
	u64 record = unwinder->sp + (pl_machine.has_link_register ? 0 : size) - sizeof(u64), fp;

	if (unwinder->is_return || (size && get_pointer(unwinder, pl_machine.fp, &fp) && fp == record))
		return step_by_frame_pointer(unwinder);
	return step_without_record(unwinder, size);
}

enum pl_unwind_result pl_unwind_step(struct pl_unwinder *unwinder, const struct pl_unwind_rule *rule)
{
	switch (rule->kind) {
	case PL_RULE_PLAIN:
		return step_plainly(unwinder, rule);
	case PL_RULE_GENERAL:
		return step_generally(unwinder, rule);
	case PL_RULE_FRAME_POINTER:
		return step_by_frame_pointer(unwinder);
	case PL_RULE_NO_FRAME:
		return unwinder->is_return ? PL_UNWOUND_LOST : step_without_record(unwinder, 0);
	case PL_RULE_AFTER_CLONE:
		return step_after_clone(unwinder);
	case PL_RULE_LINK_REGISTER:
		return step_by_link_register(unwinder);
	case PL_RULE_GO:
		return step_in_go(unwinder, rule->offset);
	case PL_RULE_SIGNAL:
		return step_over_signal(unwinder);
	case PL_RULE_ROOT:
		return PL_UNWOUND_ROOT;
	default:
		return PL_UNWOUND_LOST;
	}
}
