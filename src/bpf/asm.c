#include "bpf/asm.h"

const struct bpf_insn pl_empty_program[2] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K }, { .code = BPF_JMP | BPF_EXIT } };

struct pl_asm *pl_asm_new(const char *name)
{
	struct pl_asm *code = g_new0(struct pl_asm, 1);

	code->name = g_strdup(name);
	code->ops = g_array_new(FALSE, FALSE, sizeof(struct pl_op));
	code->labels = g_array_new(FALSE, TRUE, sizeof(u32));
	g_array_set_size(code->labels, 1);
	return code;
}

void pl_asm_free(struct pl_asm *code)
{
	if (!code)
		return;
	g_free(code->name);
	g_array_unref(code->ops);
	g_array_unref(code->labels);
	g_free(code);
}

pl_label pl_asm_label(struct pl_asm *code)
{
	g_array_set_size(code->labels, code->labels->len + 1);
	return code->labels->len - 1;
}

void pl_asm_place(struct pl_asm *code, pl_label label)
{
	g_array_index(code->labels, u32, label) = code->ops->len;
}

s16 pl_asm_alloc(struct pl_asm *code, u32 size)
{
	code->frame = PL_ROUND_UP(code->frame + size, 8);
	return -(s32)code->frame;
}

struct pl_op *pl_asm_raw(struct pl_asm *code, u8 opcode, u8 dst, u8 src, s16 offset, s32 imm)
{
	struct pl_op op = { .insn = { opcode, dst, src, offset, imm }, .line = code->line };

	g_array_append_val(code->ops, op);
	return &g_array_index(code->ops, struct pl_op, code->ops->len - 1);
}

void pl_asm_mov(struct pl_asm *code, u8 dst, u8 src)
{
	pl_asm_alu(code, BPF_MOV, dst, src);
}

void pl_asm_set(struct pl_asm *code, u8 dst, u64 value)
{
	if ((s64)value == (s32)value) {
		pl_asm_alu_imm(code, BPF_MOV, dst, (s32)value);
		return;
	}
	pl_asm_raw(code, PL_LOAD_IMM64, dst, 0, 0, (s32)value);
	pl_asm_raw(code, 0, 0, 0, 0, (s32)(value >> 32));
}

void pl_asm_alu(struct pl_asm *code, u8 op, u8 dst, u8 src)
{
	pl_asm_raw(code, BPF_ALU64 | op | BPF_X, dst, src, 0, 0);
}

void pl_asm_alu_imm(struct pl_asm *code, u8 op, u8 dst, s32 imm)
{
	pl_asm_raw(code, BPF_ALU64 | op | BPF_K, dst, 0, 0, imm);
}

void pl_asm_address(struct pl_asm *code, u8 dst, u8 base, s32 offset)
{
	if (dst != base)
		pl_asm_mov(code, dst, base);
	if (offset)
		pl_asm_alu_imm(code, BPF_ADD, dst, offset);
}

void pl_asm_extend(struct pl_asm *code, u8 reg, u32 bits, bool is_signed)
{
	if (bits >= 64)
		return;
	pl_asm_alu_imm(code, BPF_LSH, reg, 64 - bits);
	pl_asm_alu_imm(code, is_signed ? BPF_ARSH : BPF_RSH, reg, 64 - bits);
}

void pl_asm_untag(struct pl_asm *code, u8 reg)
{
	/* The verifier allows no shift of a pointer. This conversion changes no bit, and makes it a number. */
	pl_asm_raw(code, BPF_ALU | BPF_END | BPF_TO_LE, reg, 0, 0, 64);
	pl_asm_extend(code, reg, 56, true);
}

static u8 width(u32 size)
{
	switch (size) {
	case 1:
		return BPF_B;
	case 2:
		return BPF_H;
	case 4:
		return BPF_W;
	default:
		return BPF_DW;
	}
}

void pl_asm_load(struct pl_asm *code, u32 size, u8 dst, u8 base, s16 offset)
{
	pl_asm_raw(code, BPF_LDX | BPF_MEM | width(size), dst, base, offset, 0);
}

void pl_asm_store(struct pl_asm *code, u32 size, u8 base, s16 offset, u8 src)
{
	pl_asm_raw(code, BPF_STX | BPF_MEM | width(size), base, src, offset, 0);
}

void pl_asm_store_imm(struct pl_asm *code, u32 size, u8 base, s16 offset, s32 imm)
{
	pl_asm_raw(code, BPF_ST | BPF_MEM | width(size), base, 0, offset, imm);
}

void pl_asm_atomic_add(struct pl_asm *code, u8 base, s16 offset, u8 src)
{
	pl_asm_raw(code, BPF_STX | BPF_ATOMIC | BPF_DW, base, src, offset, BPF_ADD);
}

void pl_asm_jump(struct pl_asm *code, u8 op, u8 left, u8 right, pl_label target)
{
	pl_asm_raw(code, BPF_JMP | op | BPF_X, left, right, 0, 0)->target = target;
}

void pl_asm_jump_imm(struct pl_asm *code, u8 op, u8 left, s32 imm, pl_label target)
{
	pl_asm_raw(code, BPF_JMP | op | BPF_K, left, 0, 0, imm)->target = target;
}

void pl_asm_goto(struct pl_asm *code, pl_label target)
{
	pl_asm_jump_imm(code, BPF_JA, 0, 0, target);
}

void pl_asm_helper(struct pl_asm *code, enum bpf_func_id helper)
{
	pl_asm_raw(code, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void pl_asm_kfunc(struct pl_asm *code, u32 btf_id)
{
	pl_asm_raw(code, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_KFUNC_CALL, 0, btf_id);
}

void pl_asm_call(struct pl_asm *code, const struct pl_asm *callee)
{
	pl_asm_raw(code, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 0)->callee = callee;
}

void pl_asm_function_address(struct pl_asm *code, u8 dst, const struct pl_asm *function)
{
	pl_asm_raw(code, PL_LOAD_IMM64, dst, BPF_PSEUDO_FUNC, 0, 0)->callee = function;
	pl_asm_raw(code, 0, 0, 0, 0, 0);
}

void pl_asm_map(struct pl_asm *code, u8 dst, const int *fd)
{
	pl_asm_raw(code, PL_LOAD_IMM64, dst, BPF_PSEUDO_MAP_FD, 0, 0)->map_fd = fd;
	pl_asm_raw(code, 0, 0, 0, 0, 0);
}

void pl_asm_map_value(struct pl_asm *code, u8 dst, const int *fd, u32 offset)
{
	pl_asm_raw(code, PL_LOAD_IMM64, dst, BPF_PSEUDO_MAP_VALUE, 0, 0)->map_fd = fd;
	pl_asm_raw(code, 0, 0, 0, 0, offset);
}

void pl_asm_exit(struct pl_asm *code)
{
	pl_asm_raw(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

void pl_asm_return(struct pl_asm *code, s32 value)
{
	pl_asm_set(code, BPF_REG_0, value);
	pl_asm_exit(code);
}

static bool accesses_stack(const struct bpf_insn *insn)
{
	u8 class = BPF_CLASS(insn->code);

	if (class == BPF_LDX)
		return insn->src_reg == PL_FP;
	return (class == BPF_ST || class == BPF_STX) && insn->dst_reg == PL_FP;
}

/*
 * Adds @op with its uses of the frame pointer moved down by @depth. That register is read-only, so code can use it in
 * only two ways: as the base of a load or a store, and as the source of an arithmetic instruction.
 */
static void append_below(struct pl_asm *code, struct pl_op op, u32 depth)
{
	const struct bpf_insn insn = op.insn;
	u8 class = BPF_CLASS(insn.code);

	if (accesses_stack(&insn))
		op.insn.off -= depth;
	g_array_append_val(code->ops, op);
	if (class == BPF_ALU64 && BPF_SRC(insn.code) == BPF_X && insn.src_reg == PL_FP)
		pl_asm_address(code, insn.dst_reg, insn.dst_reg, BPF_OP(insn.code) == BPF_SUB ? depth : -depth);
}

/* With a label for @end, the exits of @function become jumps to it. Its labels follow those that @code has. */
static void append(struct pl_asm *code, const struct pl_asm *function, pl_label end, pl_rewrite_fn rewrite, void *data)
{
	const struct pl_line *outer_line = code->line;
	g_autofree u32 *moved_to = g_new(u32, function->ops->len + 1);
	pl_label shift = code->labels->len - 1;

	g_array_set_size(code->labels, shift + function->labels->len);
	for (u32 i = 0; i < function->ops->len; i++) {
		struct pl_op op = g_array_index(function->ops, struct pl_op, i);

		moved_to[i] = code->ops->len;
		if (!op.line)
			op.line = outer_line;
		code->line = op.line;
		if (op.target)
			op.target += shift;
		if (end && op.insn.code == (BPF_JMP | BPF_EXIT)) {
			if (i + 1 < function->ops->len)
				pl_asm_goto(code, end);
		} else if (!rewrite || !rewrite(code, &op, data)) {
			append_below(code, op, code->frame);
		}
	}
	moved_to[function->ops->len] = code->ops->len;
	for (pl_label label = 1; label < function->labels->len; label++)
		g_array_index(code->labels, u32, shift + label) = moved_to[g_array_index(function->labels, u32, label)];
	code->line = outer_line;
}

void pl_asm_copy(struct pl_asm *code, const struct pl_asm *function, pl_rewrite_fn rewrite, void *data)
{
	append(code, function, 0, rewrite, data);
}

void pl_asm_inline(struct pl_asm *code, const struct pl_asm *function, pl_rewrite_fn rewrite, void *data)
{
	pl_label end = pl_asm_label(code);

	append(code, function, end, rewrite, data);
	pl_asm_place(code, end);
}

bool pl_asm_calls(const struct pl_asm *function, u32 id, u32 mask)
{
	for (u32 i = 0; i < function->ops->len; i++) {
		const struct bpf_insn *insn = &g_array_index(function->ops, struct pl_op, i).insn;

		if (pl_insn_is_helper_call(insn) && (insn->imm & mask) == id)
			return true;
	}
	return false;
}

/* Lists @entry and all that it calls, and gives each its place. */
static void lay_out(struct pl_image *image, const struct pl_asm *entry)
{
	u32 start = 0;

	g_ptr_array_add(image->functions, (void *)entry);
	for (u32 i = 0; i < image->functions->len; i++) {
		const struct pl_asm *function = image->functions->pdata[i];

		g_array_append_val(image->starts, start);
		start += function->ops->len;
		for (u32 j = 0; j < function->ops->len; j++) {
			const struct pl_asm *callee = g_array_index(function->ops, struct pl_op, j).callee;

			if (callee && !g_ptr_array_find(image->functions, callee, NULL))
				g_ptr_array_add(image->functions, (void *)callee);
		}
	}
}

static bool link_function(struct pl_image *image, const struct pl_asm *function, GError **error)
{
	for (u32 i = 0; i < function->ops->len; i++) {
		const struct pl_op *op = &g_array_index(function->ops, struct pl_op, i);
		s32 distance = (s32)g_array_index(function->labels, u32, op->target) - (s32)i - 1;
		struct bpf_insn insn = op->insn;
		guint callee;

		if (op->target && insn.code == (BPF_JMP32 | BPF_JA))
			insn.imm = distance;
		else if (op->target && distance == (s16)distance)
			insn.off = (s16)distance;
		else if (op->target)
			return pl_fail(error, PL_ERROR_SCRIPT,
				       "%s is too long for BPF's jumps, which span 32767 instructions; split it",
				       function->name);
		if (op->callee && g_ptr_array_find(image->functions, op->callee, &callee))
			insn.imm = (s32)g_array_index(image->starts, u32, callee) - (s32)image->insns->len - 1;
		if (op->map_fd)
			insn.imm = *op->map_fd;
		g_array_append_val(image->insns, insn);
		g_ptr_array_add(image->lines, (void *)op->line);
	}
	return true;
}

struct pl_image *pl_asm_assemble(const struct pl_asm *entry, GError **error)
{
	g_autoptr(pl_image) image = g_new0(struct pl_image, 1);

	image->insns = g_array_new(FALSE, FALSE, sizeof(struct bpf_insn));
	image->lines = g_ptr_array_new();
	image->functions = g_ptr_array_new();
	image->starts = g_array_new(FALSE, FALSE, sizeof(u32));
	lay_out(image, entry);
	for (u32 i = 0; i < image->functions->len; i++)
		if (!link_function(image, image->functions->pdata[i], error))
			return NULL;
	return g_steal_pointer(&image);
}

void pl_image_free(struct pl_image *image)
{
	g_array_unref(image->insns);
	g_ptr_array_unref(image->lines);
	g_ptr_array_unref(image->functions);
	g_array_unref(image->starts);
	g_free(image);
}
