/* The instructions of arm64: see arch/instruction.h. */
#include <capstone/capstone.h>

#include "arch/instruction.h"

#define INSTRUCTION_SIZE 4
/* The branches to a register. Capstone 4 lacks those that authenticate their target, such as retaa. */
#define REGISTER_BRANCH_MASK 0xfe000000
#define REGISTER_BRANCH 0xd6000000

static enum pl_instruction_kind kind_of(const cs_insn *decoded)
{
	arm64_cc condition = decoded->detail->arm64.cc;

	switch (decoded->id) {
	case ARM64_INS_NOP:
		return PL_INSTRUCTION_NOP;
	case ARM64_INS_BL:
	case ARM64_INS_BLR:
		return PL_INSTRUCTION_CALL;
	case ARM64_INS_B:
		return condition == ARM64_CC_INVALID ? PL_INSTRUCTION_JUMP : PL_INSTRUCTION_BRANCH;
	case ARM64_INS_BR:
		return PL_INSTRUCTION_JUMP;
	case ARM64_INS_CBZ:
	case ARM64_INS_CBNZ:
	case ARM64_INS_TBZ:
	case ARM64_INS_TBNZ:
		return PL_INSTRUCTION_BRANCH;
	case ARM64_INS_BRK:
	case ARM64_INS_HLT:
		return PL_INSTRUCTION_TRAP;
	default:
		return g_str_has_prefix(decoded->mnemonic, "ret") ? PL_INSTRUCTION_RETURN : PL_INSTRUCTION_PLAIN;
	}
}

static void describe(const cs_insn *decoded, struct pl_instruction *instruction)
{
	const cs_arm64 *arm64 = &decoded->detail->arm64;

	instruction->kind = kind_of(decoded);
	if (!arm64->op_count || instruction->kind == PL_INSTRUCTION_TRAP)
		return;

	const cs_arm64_op *first = &arm64->operands[0], *last = &arm64->operands[arm64->op_count - 1];

	if (instruction->kind == PL_INSTRUCTION_PLAIN) {
		instruction->written = first->type == ARM64_OP_REG ? first->reg : 0;
		instruction->is_sum = decoded->id == ARM64_INS_ADD && last->type == ARM64_OP_REG;
	} else if (last->type == ARM64_OP_IMM) {
		instruction->target = last->imm;
	} else {
		instruction->through = last->reg;
	}
}

/* All instructions have one size, so a newer one is no obstacle unless it is a branch. */
static bool describe_unknown(const u8 *code, size_t size, struct pl_instruction *instruction)
{
	u32 word;

	if (size < sizeof(word))
		return false;
	memcpy(&word, code, sizeof(word));
	instruction->size = INSTRUCTION_SIZE;
	instruction->kind = word ? PL_INSTRUCTION_PLAIN : PL_INSTRUCTION_TRAP;
	return (word & REGISTER_BRANCH_MASK) != REGISTER_BRANCH;
}

/* Whatever depends on its own address, and a nop. */
static bool is_emulated_by_probe(const u8 *code, size_t size)
{
	static const struct {
		u32 mask, value;
	} forms[] = {
		{ 0x7c000000, 0x14000000 }, /* b, bl */
		{ 0xff000010, 0x54000000 }, /* b.cond */
		{ 0x7c000000, 0x34000000 }, /* cbz, tbz and their opposites */
		{ 0xff9ffc1f, 0xd61f0000 }, /* br, blr, ret */
		{ 0x1f000000, 0x10000000 }, /* adr, adrp */
		{ 0x3b000000, 0x18000000 }, /* ldr of a literal */
		{ 0xffffffff, 0xd503201f }, /* nop */
	};
	u32 word = 0;

	memcpy(&word, code, MIN(size, sizeof(word)));
	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
		if ((word & forms[i].mask) == forms[i].value)
			return true;
	return false;
}

const struct pl_arch_code pl_code_arm64 = {
	.capstone_arch = CS_ARCH_ARM64,
	.capstone_mode = CS_MODE_LITTLE_ENDIAN,
	.describe = describe,
	.describe_unknown = describe_unknown,
	.is_emulated_by_probe = is_emulated_by_probe,
	/* "ret" and "mov x0, #0; ret" */
	.trial = { .emulated = { 0xc0, 0x03, 0x5f, 0xd6 },
		   .stepped = { 0x00, 0x00, 0x80, 0xd2, 0xc0, 0x03, 0x5f, 0xd6 } },
};
