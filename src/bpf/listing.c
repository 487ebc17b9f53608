#include "bpf/listing.h"

/* Newer than the oldest headers that probelet builds with. */
#define MODE_SIGNED_LOAD 0x80
#define JUMP_MAY_GOTO 0xe0

/* By the high four bits of the opcode. */
static const char *const operators[16] = {
	[BPF_ADD >> 4] = "+=", [BPF_SUB >> 4] = "-=", [BPF_MUL >> 4] = "*=",  [BPF_DIV >> 4] = "/=",
	[BPF_OR >> 4] = "|=",  [BPF_AND >> 4] = "&=", [BPF_LSH >> 4] = "<<=", [BPF_RSH >> 4] = ">>=",
	[BPF_MOD >> 4] = "%=", [BPF_XOR >> 4] = "^=", [BPF_MOV >> 4] = "=",   [BPF_ARSH >> 4] = "s>>=",
};
static const char *const comparisons[16] = {
	[BPF_JEQ >> 4] = "==",	 [BPF_JNE >> 4] = "!=",	 [BPF_JSET >> 4] = "&",	  [BPF_JGT >> 4] = ">",
	[BPF_JGE >> 4] = ">=",	 [BPF_JLT >> 4] = "<",	 [BPF_JLE >> 4] = "<=",	  [BPF_JSGT >> 4] = "s>",
	[BPF_JSGE >> 4] = "s>=", [BPF_JSLT >> 4] = "s<", [BPF_JSLE >> 4] = "s<=",
};

/* Later kernels' headers give the macro further arguments. */
#define HELPER_NAME(name, ...) [BPF_FUNC_##name] = "bpf_" #name
static const char *const helpers[] = { __BPF_FUNC_MAPPER(HELPER_NAME) };

static unsigned bits_of(const struct bpf_insn *insn)
{
	static const unsigned bits[] = { [BPF_W >> 3] = 32, [BPF_H >> 3] = 16, [BPF_B >> 3] = 8, [BPF_DW >> 3] = 64 };

	return bits[BPF_SIZE(insn->code) >> 3];
}

/* "w" is the lower half of the register that "r" names. */
static char register_letter(const struct bpf_insn *insn)
{
	return BPF_CLASS(insn->code) == BPF_ALU || BPF_CLASS(insn->code) == BPF_JMP32 ? 'w' : 'r';
}

static void put_source(GString *text, const struct bpf_insn *insn)
{
	if (BPF_SRC(insn->code) == BPF_X)
		g_string_append_printf(text, "%c%u", register_letter(insn), insn->src_reg);
	else
		g_string_append_printf(text, "%d", insn->imm);
}

static void put_arithmetic(GString *text, const struct bpf_insn *insn)
{
	u8 operation = BPF_OP(insn->code);
	char letter = register_letter(insn);

	if (operation == BPF_NEG) {
		g_string_append_printf(text, "%c%u = -%c%u", letter, insn->dst_reg, letter, insn->dst_reg);
	} else if (operation == BPF_END) {
		const char *order = BPF_SRC(insn->code) == BPF_TO_BE ? "be" : "le";

		g_string_append_printf(text, "r%u = %s%d r%u", insn->dst_reg, letter == 'r' ? "bswap" : order,
				       insn->imm, insn->dst_reg);
	} else {
		/* The offset makes a division signed, and a move one that extends the sign. */
		bool is_signed = insn->off && operation != BPF_MOV;

		g_string_append_printf(text, "%c%u %s%s ", letter, insn->dst_reg, is_signed ? "s" : "",
				       operators[operation >> 4] ?: "?");
		if (insn->off && operation == BPF_MOV)
			g_string_append_printf(text, "(s%d)", insn->off);
		put_source(text, insn);
	}
}

static void put_memory(GString *text, const struct bpf_insn *insn, u8 base)
{
	char sign = BPF_MODE(insn->code) == MODE_SIGNED_LOAD ? 's' : 'u';

	g_string_append_printf(text, "*(%c%u *)(r%u %+d)", sign, bits_of(insn), base, insn->off);
}

static void put_atomic(GString *text, const struct bpf_insn *insn)
{
	g_string_append(text, "lock ");
	put_memory(text, insn, insn->dst_reg);
	if (insn->imm == BPF_CMPXCHG)
		g_string_append_printf(text, " = r%u if it equals r0; r0 = its old value", insn->src_reg);
	else if (insn->imm == BPF_XCHG)
		g_string_append_printf(text, " = r%u", insn->src_reg);
	else
		g_string_append_printf(text, " %s r%u", operators[BPF_OP(insn->imm) >> 4] ?: "?", insn->src_reg);
	if (insn->imm & BPF_FETCH && insn->imm != BPF_CMPXCHG)
		g_string_append_printf(text, "; r%u = its old value", insn->src_reg);
}

static void put_store(GString *text, const struct bpf_insn *insn)
{
	if (BPF_MODE(insn->code) == BPF_ATOMIC) {
		put_atomic(text, insn);
		return;
	}
	put_memory(text, insn, insn->dst_reg);
	if (BPF_CLASS(insn->code) == BPF_ST)
		g_string_append_printf(text, " = %d", insn->imm);
	else
		g_string_append_printf(text, " = r%u", insn->src_reg);
}

/* It has two halves, @insn[0] and @insn[1]. */
static void put_wide_load(GString *text, const struct bpf_insn *insn, const struct pl_asm *callee)
{
	g_string_append_printf(text, "r%u = ", insn->dst_reg);
	if (callee)
		g_string_append_printf(text, "&<%s>", callee->name);
	else if (insn->src_reg == BPF_PSEUDO_MAP_FD)
		g_string_append_printf(text, "map[fd:%d]", insn->imm);
	else if (insn->src_reg == BPF_PSEUDO_MAP_VALUE)
		g_string_append_printf(text, "map[fd:%d][0]+%d", insn->imm, insn[1].imm);
	else if (insn->src_reg == BPF_PSEUDO_BTF_ID)
		g_string_append_printf(text, "&variable[btf:%d]", insn->imm);
	else
		g_string_append_printf(text, "0x%" PRIx64, (u64)(u32)insn[1].imm << 32 | (u32)insn->imm);
}

static void put_call(GString *text, const struct bpf_insn *insn, const struct pl_asm *callee)
{
	if (callee)
		g_string_append_printf(text, "call pc%+d <%s>", insn->imm, callee->name);
	else if (insn->src_reg == BPF_PSEUDO_KFUNC_CALL)
		g_string_append_printf(text, "call kfunc[btf:%d]", insn->imm);
	else if ((u32)insn->imm < G_N_ELEMENTS(helpers))
		g_string_append_printf(text, "call %s#%d", helpers[insn->imm], insn->imm);
	else
		g_string_append_printf(text, "call #%d", insn->imm);
}

static void put_jump(GString *text, const struct bpf_insn *insn, const struct pl_asm *callee)
{
	u8 operation = BPF_OP(insn->code);

	if (operation == BPF_CALL) {
		put_call(text, insn, callee);
		return;
	}
	if (operation == BPF_EXIT) {
		g_string_append(text, "exit");
		return;
	}
	if (operation == JUMP_MAY_GOTO) {
		g_string_append(text, "may_");
	} else if (operation != BPF_JA) {
		g_string_append_printf(text, "if %c%u %s ", register_letter(insn), insn->dst_reg,
				       comparisons[operation >> 4] ?: "?");
		put_source(text, insn);
		g_string_append_c(text, ' ');
	}
	g_string_append_printf(text, "goto pc%+d", pl_insn_jump_distance(insn));
}

static void put_instruction(GString *text, const struct bpf_insn *insn, const struct pl_asm *callee)
{
	switch (BPF_CLASS(insn->code)) {
	case BPF_ALU:
	case BPF_ALU64:
		put_arithmetic(text, insn);
		break;
	case BPF_LDX:
		g_string_append_printf(text, "r%u = ", insn->dst_reg);
		put_memory(text, insn, insn->src_reg);
		break;
	case BPF_ST:
	case BPF_STX:
		put_store(text, insn);
		break;
	case BPF_JMP:
	case BPF_JMP32:
		put_jump(text, insn, callee);
		break;
	default:
		/* The network's packet loads, which no tracing program may use. */
		g_string_append_printf(text, "opcode 0x%02x", insn->code);
	}
}

static void put_function(GString *text, const struct pl_asm *function, const struct bpf_insn *insns, u32 start)
{
	const struct pl_line *shown = NULL;

	g_string_append_printf(text, "<%s>:\n", function->name);
	for (u32 i = 0; i < function->ops->len; i++) {
		const struct pl_op *op = &g_array_index(function->ops, struct pl_op, i);
		const struct bpf_insn *insn = &insns[start + i];

		if (op->line && (!shown || op->line->number != shown->number || op->line->file != shown->file))
			g_string_append_printf(text, "       ; %s:%u: %s\n", op->line->file, op->line->number,
					       op->line->text + strspn(op->line->text, " \t"));
		else if (!op->line && shown)
			g_string_append(text, "       ; generated\n");
		shown = op->line;
		g_string_append_printf(text, "%5u: ", start + i);
		if (insn->code == PL_LOAD_IMM64 && i + 1 < function->ops->len) {
			put_wide_load(text, insn, op->callee);
			i++;
		} else {
			put_instruction(text, insn, op->callee);
		}
		g_string_append_c(text, '\n');
	}
}

char *pl_listing_of(const struct pl_image *image)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < image->functions->len; i++)
		put_function(text, image->functions->pdata[i], (const struct bpf_insn *)image->insns->data,
			     g_array_index(image->starts, u32, i));
	return g_strchomp(g_string_free(text, false));
}
