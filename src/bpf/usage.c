#include "bpf/usage.h"

static bool is_alu(const struct bpf_insn *insn)
{
	return BPF_CLASS(insn->code) == BPF_ALU || BPF_CLASS(insn->code) == BPF_ALU64;
}

/* Whether it gives its destination a value that does not depend on the old one. */
static bool replaces_destination(const struct bpf_insn *insn)
{
	return insn->code == PL_LOAD_IMM64 || BPF_CLASS(insn->code) == BPF_LDX ||
	       (is_alu(insn) && BPF_OP(insn->code) == BPF_MOV);
}

/* In a call and in a load of 64 bits, the field of the source says what kind it is. */
static u32 source_of(const struct bpf_insn *insn)
{
	return pl_insn_is_call(insn) || BPF_CLASS(insn->code) == BPF_LD ? 0 : 1U << insn->src_reg;
}

u32 pl_op_registers(const struct pl_op *op)
{
	return 1U << op->insn.dst_reg | source_of(&op->insn);
}

u32 pl_asm_kept_registers(const struct pl_asm *function)
{
	u32 named = 0;

	for (u32 i = 0; i < function->ops->len; i++)
		named |= pl_op_registers(pl_asm_op(function, i));
	return named & PL_KEPT_REGISTERS;
}

static u32 live_before(const struct pl_asm *function, u32 index, const u32 *live)
{
	const struct pl_op *op = pl_asm_op(function, index);
	bool leaves = op->insn.code == (BPF_JMP | BPF_EXIT) || (op->target && BPF_OP(op->insn.code) == BPF_JA);
	u32 after = leaves ? 0 : live[index + 1];

	if (op->target)
		after |= live[g_array_index(function->labels, u32, op->target)];
	/* A body finds the context in r6, and keeps no register. */
	if (op->callee && op->callee->author == PL_BY_SCRIPT_AS_BODY)
		return 1U << BPF_REG_6;
	if (replaces_destination(&op->insn))
		return ((after & ~(1U << op->insn.dst_reg)) | source_of(&op->insn)) & PL_KEPT_REGISTERS;
	return (after | pl_op_registers(op)) & PL_KEPT_REGISTERS;
}

u32 *pl_asm_live_registers(const struct pl_asm *function)
{
	u32 *live = g_new0(u32, function->ops->len + 1);

	for (bool changed = true; changed;) {
		changed = false;
		for (u32 i = function->ops->len; i--;) {
			u32 before = live_before(function, i, live);

			changed |= before != live[i];
			live[i] = before;
		}
	}
	return live;
}

static bool is_jumped_to(const struct pl_asm *function, u32 index)
{
	for (pl_label label = 1; label < function->labels->len; label++)
		if (g_array_index(function->labels, u32, label) == index)
			return true;
	return false;
}

const struct pl_op *pl_asm_setter(const struct pl_asm *function, u32 index, u8 reg)
{
	while (index && !is_jumped_to(function, index)) {
		const struct pl_op *op = pl_asm_op(function, --index);
		const struct bpf_insn *insn = &op->insn;
		bool is_atomic = BPF_CLASS(insn->code) == BPF_STX && BPF_MODE(insn->code) == BPF_ATOMIC;

		if (pl_insn_is_call(insn) || is_atomic)
			break;
		if (insn->dst_reg == reg && (replaces_destination(insn) || is_alu(insn)))
			return op;
	}
	return NULL;
}

/* Compilers make a variable's address in one run of instructions: a copy of the frame pointer, and additions to it. */
u32 pl_asm_stack_depth(const struct pl_asm *function)
{
	s32 offsets[MAX_BPF_REG] = { 0 }, lowest = -(s32)function->frame;
	u32 pointers = 1U << PL_FP;

	for (u32 i = 0; i < function->ops->len; i++) {
		const struct bpf_insn *insn = &pl_asm_op(function, i)->insn;
		u8 class = BPF_CLASS(insn->code);
		u8 base = class == BPF_LDX ? insn->src_reg : insn->dst_reg;
		bool is_pointer = pointers >> base & 1;

		if (is_pointer && (class == BPF_LDX || class == BPF_ST || class == BPF_STX))
			lowest = MIN(lowest, offsets[base] + insn->off);
		if (insn->dst_reg >= PL_FP)
			continue;
		if (insn->code == (BPF_ALU64 | BPF_MOV | BPF_X) && insn->src_reg == PL_FP) {
			pointers |= 1U << insn->dst_reg;
			offsets[insn->dst_reg] = 0;
		} else if (is_pointer && insn->code == (BPF_ALU64 | BPF_ADD | BPF_K)) {
			offsets[base] = (s32)((u32)offsets[base] + insn->imm);
			lowest = MIN(lowest, offsets[base]);
		} else if (replaces_destination(insn) || is_alu(insn)) {
			pointers &= ~(1U << insn->dst_reg);
		} else if (pl_insn_is_call(insn)) {
			pointers &= PL_KEPT_REGISTERS | 1U << PL_FP;
		}
	}
	return PL_ROUND_UP(-(u32)lowest, 8);
}
