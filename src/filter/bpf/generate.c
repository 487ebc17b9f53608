#include "filter/bpf/generate.h"

/* clang-format off */
static const struct {
	u8 when_unsigned, when_signed;
	enum pl_operator opposite;
} jumps[] = {
	[PL_OP_EQ] = { BPF_JEQ, BPF_JEQ, PL_OP_NE },
	[PL_OP_NE] = { BPF_JNE, BPF_JNE, PL_OP_EQ },
	[PL_OP_GE] = { BPF_JGE, BPF_JSGE, PL_OP_LT },
	[PL_OP_LE] = { BPF_JLE, BPF_JSLE, PL_OP_GT },
	[PL_OP_GT] = { BPF_JGT, BPF_JSGT, PL_OP_LE },
	[PL_OP_LT] = { BPF_JLT, BPF_JSLT, PL_OP_GE },
};
/* clang-format on */

/* Loads the field into r0, or goes to @missing when the record is too short for it. */
static void load_field(const struct pl_access_code *out, const struct pl_datum *datum, pl_label missing)
{
	struct pl_asm *code = out->code;
	u32 offset = datum->field.bit_offset / 8, shift = datum->field.bit_offset % 8, bits = pl_datum_bits(datum);
	u32 size = (shift + bits + 7) / 8;
	bool is_signed = pl_datum_is_signed(datum);

	pl_asm_jump_imm(code, BPF_JLT, PL_REG_RAW_SIZE, (s32)(offset + size), missing);
	if (offset + size <= MIN(out->access->direct_raw_size, INT16_MAX) && !(size & (size - 1)))
		pl_asm_load(code, size, BPF_REG_0, PL_REG_RAW, (s16)offset);
	else
		pl_access_read(out, PL_REG_RAW, offset, size);
	if (shift)
		pl_asm_alu_imm(code, BPF_RSH, BPF_REG_0, (s32)shift);
	if (pl_datum_is_big_endian(datum))
		pl_asm_raw(code, BPF_ALU | BPF_END | BPF_TO_BE, BPF_REG_0, 0, 0, (s32)bits);
	if (is_signed || bits != size * 8)
		pl_asm_extend(code, BPF_REG_0, bits, is_signed);
}

static void branch_on_number(const struct pl_access_code *out, const struct pl_predicate *test, bool when,
			     pl_label target)
{
	struct pl_asm *code = out->code;
	pl_label next = pl_asm_label(code);
	enum pl_operator op = test->op;
	u64 number = test->number;

	if (test->datum.kind == PL_DATUM_TERM)
		pl_access_term(out, test->datum.term);
	else
		load_field(out, &test->datum, when ? next : target);
	if (op == PL_OP_ANY_BIT) {
		pl_asm_set(code, BPF_REG_1, number);
		pl_asm_alu(code, BPF_AND, BPF_REG_0, BPF_REG_1);
		op = PL_OP_NE;
		number = 0;
	}
	op = when ? op : jumps[op].opposite;
	pl_asm_set(code, BPF_REG_1, number);
	pl_asm_jump(code, pl_datum_is_signed(&test->datum) ? jumps[op].when_signed : jumps[op].when_unsigned, BPF_REG_0,
		    BPF_REG_1, target);
	pl_asm_place(code, next);
}

/* Goes to @target when @test comes out as @when, and otherwise on to what is added next. */
static void branch(const struct pl_access_code *out, const struct pl_predicate *test, bool when, pl_label target)
{
	pl_label next = pl_asm_label(out->code);
	bool decisive = test->kind == PL_PREDICATE_OR;

	switch (test->kind) {
	case PL_PREDICATE_NOT:
		branch(out, test->children->pdata[0], !when, target);
		break;
	case PL_PREDICATE_NUMBER:
		branch_on_number(out, test, when, target);
		break;
	case PL_PREDICATE_TEXT:
		pl_generate_text(out, test, when ? target : next, when ? next : target);
		break;
	default:
		for (guint i = 0; i + 1 < test->children->len; i++)
			branch(out, test->children->pdata[i], decisive, decisive == when ? target : next);
		branch(out, test->children->pdata[test->children->len - 1], when, target);
	}
	pl_asm_place(out->code, next);
}

static bool reads_raw(const struct pl_predicate *comparison)
{
	return comparison->datum.kind == PL_DATUM_RAW;
}

void pl_generate_predicate(const struct pl_access_code *out, const struct pl_predicate *test)
{
	struct pl_asm *code = out->code;
	pl_label no = pl_asm_label(code), done = pl_asm_label(code);

	if (test->kind == PL_PREDICATE_TRUE || test->kind == PL_PREDICATE_FALSE) {
		pl_asm_set(code, BPF_REG_0, test->kind == PL_PREDICATE_TRUE);
		return;
	}
	if (out->access->is_sampling && pl_predicate_find(test, reads_raw))
		pl_access_find_raw(out);
	branch(out, test, false, no);
	pl_asm_set(code, BPF_REG_0, 1);
	pl_asm_goto(code, done);
	pl_asm_place(code, no);
	pl_asm_set(code, BPF_REG_0, 0);
	pl_asm_place(code, done);
}
