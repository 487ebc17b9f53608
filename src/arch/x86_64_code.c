/* The instructions of x86-64: see arch/instruction.h. */
#include <capstone/capstone.h>

#include "arch/arch.h"
#include "arch/instruction.h"

static bool is_in_group(const cs_insn *decoded, u8 group)
{
	return memchr(decoded->detail->groups, group, decoded->detail->groups_count) != NULL;
}

static void describe_target(const cs_insn *decoded, struct pl_instruction *instruction)
{
	const cs_x86_op *operand = &decoded->detail->x86.operands[0];

	if (operand->type == X86_OP_IMM)
		instruction->target = operand->imm;
	else if (operand->type == X86_OP_REG)
		instruction->through = operand->reg;
	else if (operand->mem.base == X86_REG_RIP)
		instruction->slot = decoded->address + decoded->size + operand->mem.disp;
	else if (operand->mem.base == X86_REG_INVALID && operand->mem.index != X86_REG_INVALID)
		instruction->table = operand->mem.disp;
}

static void describe_result(const cs_insn *decoded, struct pl_instruction *instruction)
{
	const cs_x86 *x86 = &decoded->detail->x86;

	if (x86->op_count < 2 || x86->operands[0].type != X86_OP_REG || !(x86->operands[0].access & CS_AC_WRITE))
		return;
	instruction->written = x86->operands[0].reg;
	if (decoded->id == X86_INS_ADD)
		instruction->is_sum = x86->operands[1].type == X86_OP_REG;
	else if (decoded->id == X86_INS_LEA)
		instruction->is_sum = x86->operands[1].mem.index != X86_REG_INVALID;
}

static enum pl_instruction_kind kind_of(const cs_insn *decoded)
{
	switch (decoded->id) {
	case X86_INS_NOP:
	case X86_INS_INT3: /* padding, or a breakpoint after which the program may go on */
		return PL_INSTRUCTION_NOP;
	case X86_INS_CALL:
		return PL_INSTRUCTION_CALL;
	case X86_INS_JMP:
		return PL_INSTRUCTION_JUMP;
	case X86_INS_RET:
		return PL_INSTRUCTION_RETURN;
	case X86_INS_UD2:
	case X86_INS_HLT:
	case X86_INS_LJMP:
		return PL_INSTRUCTION_TRAP;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
	case X86_INS_XBEGIN:
		return PL_INSTRUCTION_BRANCH;
	default:
		return is_in_group(decoded, CS_GRP_JUMP) ? PL_INSTRUCTION_BRANCH : PL_INSTRUCTION_PLAIN;
	}
}

static void describe(const cs_insn *decoded, struct pl_instruction *instruction)
{
	instruction->kind = kind_of(decoded);
	if (instruction->kind == PL_INSTRUCTION_PLAIN)
		describe_result(decoded, instruction);
	else if (instruction->kind == PL_INSTRUCTION_CALL || instruction->kind == PL_INSTRUCTION_JUMP ||
		 instruction->kind == PL_INSTRUCTION_BRANCH)
		describe_target(decoded, instruction);
}

/* The size of the VEX or EVEX prefix that starts with @byte, or 0. */
static size_t vector_prefix_size(u8 byte)
{
	switch (byte) {
	case 0xc5:
		return 2;
	case 0xc4:
		return 3;
	case 0x62:
		return 4;
	default:
		return 0;
	}
}

/*
 * The kernel emulates a probed jump, call or nop, and knows them by their opcode alone. It takes a vector instruction
 * that has the same opcode after its prefix, such as vpbroadcastb, for one of those.
 */
static bool is_broken_by_probe(const u8 *code, size_t size)
{
	size_t prefix = size ? vector_prefix_size(code[0]) : 0;

	if (!prefix || prefix >= size)
		return false;

	u8 opcode = code[prefix];
	bool is_like_branch = opcode >= 0x70 && opcode <= 0x7f;

	return is_like_branch || opcode == 0x90 || opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb;
}

/* A direct jump or call, a nop, or the push of a register. */
static bool is_emulated_by_probe(const u8 *code, size_t size)
{
	if (size < 2)
		return false;

	bool is_push = (code[0] & 0xf8) == 0x50 || (code[0] == 0x41 && (code[1] & 0xf8) == 0x50);
	bool is_branch = (code[0] & 0xf0) == 0x70 || (code[0] == 0x0f && (code[1] & 0xf0) == 0x80);
	bool is_nop = code[0] == 0x90 || (code[0] == 0x0f && code[1] == 0x1f);

	return is_push || is_branch || is_nop || code[0] == 0xe8 || code[0] == 0xe9 || code[0] == 0xeb;
}

/* Besides the flags, these write their first operand and nothing else. */
static bool is_computation(unsigned int id)
{
	static const u16 ids[] = { X86_INS_MOV, X86_INS_MOVABS, X86_INS_MOVZX, X86_INS_MOVSX, X86_INS_MOVSXD,
				   X86_INS_LEA, X86_INS_ADD,	X86_INS_SUB,   X86_INS_AND,   X86_INS_OR,
				   X86_INS_XOR, X86_INS_NEG,	X86_INS_NOT,   X86_INS_INC,   X86_INS_DEC,
				   X86_INS_SHL, X86_INS_SHR,	X86_INS_SAR };

	for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
		if (ids[i] == id)
			return true;
	return false;
}

static bool only_computes(const cs_insn *decoded, u64 *changed)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	bool only_compares = decoded->id == X86_INS_CMP || decoded->id == X86_INS_TEST;

	if (decoded->id == X86_INS_ENDBR64)
		return true;
	if (x86->prefix[0] || !(only_compares || is_computation(decoded->id)))
		return false;

	g_auto(GStrv) texts = g_strsplit(decoded->op_str, ", ", 0);

	if (g_strv_length(texts) != x86->op_count)
		return false;
	for (u8 i = 0; i < x86->op_count; i++) {
		if (x86->operands[i].type == X86_OP_MEM && decoded->id != X86_INS_LEA)
			return false;
		if (x86->operands[i].type != X86_OP_REG)
			continue;

		/* Only general registers have numbers. */
		int number = pl_register_by_name(texts[i], strlen(texts[i]));

		if (number < 0)
			return false;
		if (i == 0 && !only_compares)
			*changed |= pl_register_bit(pl_machine.registers[number].offset);
	}
	return true;
}

/* jcc, jmp, and the loop instructions with jrcxz. */
static bool has_short_distance(u8 opcode)
{
	return (opcode & 0xf0) == 0x70 || opcode == 0xeb || (opcode & 0xfc) == 0xe0;
}

/* call, jmp, jcc, xbegin, and lea from rip. Four bytes of distance follow @last. */
static bool has_long_distance(u8 before, u8 last)
{
	return last == 0xe8 || last == 0xe9 || (before == 0x0f && (last & 0xf0) == 0x80) ||
	       (before == 0xc7 && last == 0xf8) || (before == 0x8d && (last & 0xc7) == 0x05);
}

static void find_references(const u8 *code, size_t size, u64 address, pl_reference_fn take, void *data)
{
	for (size_t at = 0; at + 1 < size; at++) {
		u64 from = address + at;
		s32 distance;

		if (has_short_distance(code[at]))
			take(data, &(struct pl_reference){ from, from + 2 + (s8)code[at + 1], .is_short = true });
		if (at + sizeof(distance) < size && has_long_distance(at ? code[at - 1] : 0, code[at])) {
			memcpy(&distance, code + at + 1, sizeof(distance));
			take(data, &(struct pl_reference){ from, from + 1 + sizeof(distance) + distance, false });
		}
	}
}

const struct pl_arch_code pl_code_x86_64 = {
	.capstone_arch = CS_ARCH_X86,
	.capstone_mode = CS_MODE_64,
	.describe = describe,
	.is_broken_by_probe = is_broken_by_probe,
	.is_emulated_by_probe = is_emulated_by_probe,
	.only_computes = only_computes,
	.find_references = find_references,
	/* "nop; ret" and "xchg %eax, %edx; ret" */
	.trial = { .emulated = { 0x90, 0xc3 }, .stepped = { 0x92, 0xc3 } },
};
