#include "link/memory.h"

#define MAX_STORED_ZEROES 128

void pl_code_copy(struct pl_asm *code, u8 to, s32 to_offset, u8 from, s32 from_offset, u32 size)
{
	pl_asm_address(code, BPF_REG_1, to, to_offset);
	pl_asm_set(code, BPF_REG_2, size);
	pl_asm_address(code, BPF_REG_3, from, from_offset);
	pl_asm_helper(code, BPF_FUNC_probe_read_kernel);
}

void pl_code_zero(struct pl_asm *code, u8 to, u32 size)
{
	if (size <= MAX_STORED_ZEROES) {
		for (u32 offset = 0; offset < size; offset += 8)
			pl_asm_store_imm(code, 8, to, (s16)offset, 0);
		return;
	}
	/* A read from NULL is refused without a fault, and clears its destination: BPF's only memset. */
	pl_asm_set(code, BPF_REG_0, 0);
	pl_code_copy(code, to, 0, BPF_REG_0, 0, PL_ROUND_UP(size, 8));
}

void pl_code_mask(struct pl_asm *code, u8 base, u32 offset, u64 mask)
{
	if (mask == UINT64_MAX)
		return;
	pl_asm_address(code, BPF_REG_3, base, (s32)offset);
	pl_asm_load(code, 8, BPF_REG_1, BPF_REG_3, 0);
	pl_asm_set(code, BPF_REG_2, mask);
	pl_asm_alu(code, BPF_AND, BPF_REG_1, BPF_REG_2);
	pl_asm_store(code, 8, BPF_REG_3, 0, BPF_REG_1);
}

/* The verifier takes the branch that falls through first, and what it learns there covers the other. */
void pl_code_clamp(struct pl_asm *code, u8 reg, u32 limit)
{
	pl_label above = pl_asm_label(code), done = pl_asm_label(code);

	pl_asm_jump_imm(code, BPF_JGT, reg, (s32)limit, above);
	pl_asm_goto(code, done);
	pl_asm_place(code, above);
	pl_asm_set(code, reg, limit);
	pl_asm_place(code, done);
}
