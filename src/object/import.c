#include "object/import.h"

#include <bpf/btf.h>

static bool names_function(const struct bpf_insn *insn)
{
	return (insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_CALL) ||
	       (insn->code == PL_LOAD_IMM64 && insn->src_reg == BPF_PSEUDO_FUNC);
}

static const char *text_at(struct pl_script *script, const struct btf *btf, u32 offset)
{
	return g_string_chunk_insert_const(script->texts, btf__name_by_offset(btf, offset) ?: "");
}

/* Returns the line of each instruction. Code that clang gave no line belongs to the one before. */
static const struct pl_line **import_lines(struct pl_script *script, const struct pl_relocated *program)
{
	const struct pl_line **by_insn = g_new0(const struct pl_line *, program->count);
	struct pl_line *lines = g_new(struct pl_line, program->line_count);

	g_ptr_array_add(script->lines, lines);
	for (u32 i = 0; i < program->line_count; i++) {
		const struct bpf_line_info *info = program->lines + (size_t)i * program->line_size;

		lines[i] = (struct pl_line){ text_at(script, program->btf, info->file_name_off),
					     text_at(script, program->btf, info->line_off),
					     BPF_LINE_INFO_LINE_NUM(info->line_col),
					     BPF_LINE_INFO_LINE_COL(info->line_col) };
		if (!script->hides_lines && lines[i].number && info->insn_off < program->count)
			by_insn[info->insn_off] = &lines[i];
	}
	for (u32 i = 1; i < program->count; i++)
		by_insn[i] = by_insn[i] ?: by_insn[i - 1];
	return by_insn;
}

static struct pl_asm *new_function(const struct pl_relocated *program, u32 start)
{
	for (u32 i = 0; i < program->function_count; i++) {
		const struct bpf_func_info *info = program->functions + (size_t)i * program->function_size;
		const struct btf_type *type = btf__type_by_id(program->btf, info->type_id);

		if (info->insn_off != start || !type)
			continue;

		struct pl_asm *function = pl_asm_new(btf__name_by_offset(program->btf, type->name_off) ?: "function");

		if (btf_is_func(type) && btf_vlen(type) == BTF_FUNC_GLOBAL)
			function->global = (struct pl_global){ program->btf, info->type_id };
		return function;
	}
	return pl_asm_new("function");
}

/* Returns the function that starts at each instruction, or NULL when a call leads nowhere. */
static struct pl_asm **find_functions(struct pl_script *script, const struct pl_relocated *program)
{
	g_autofree struct pl_asm **starts = g_new0(struct pl_asm *, program->count);

	starts[0] = pl_asm_new(program->name);
	g_ptr_array_add(script->functions, starts[0]);
	for (u32 i = 0; i < program->count; i++) {
		u32 start = i + 1 + program->insns[i].imm;

		if (!names_function(&program->insns[i]))
			continue;
		if (start >= program->count)
			return NULL;
		if (starts[start])
			continue;
		starts[start] = new_function(program, start);
		g_ptr_array_add(script->functions, starts[start]);
	}
	return g_steal_pointer(&starts);
}

const struct pl_asm *pl_script_import(struct pl_script *script, const struct pl_relocated *program)
{
	g_autofree const struct pl_line **lines = import_lines(script, program);
	g_autofree struct pl_asm **starts = find_functions(script, program);

	for (u32 start = 0, end = 0; starts && start < program->count; start = end) {
		struct pl_asm *function = starts[start];

		for (end = start + 1; end < program->count && !starts[end];)
			end++;
		for (u32 i = start; i < end; i++) {
			struct pl_op op = { .insn = program->insns[i], .line = lines[i] };

			if (names_function(&op.insn))
				op.callee = starts[i + 1 + op.insn.imm];
			if (pl_insn_is_jump(&op.insn)) {
				u32 to = i + 1 + pl_insn_jump_distance(&op.insn);

				if (to < start || to >= end)
					return NULL;
				op.target = pl_asm_label(function);
				g_array_index(function->labels, u32, op.target) = to - start;
			}
			g_array_append_val(function->ops, op);
		}
	}
	return starts ? starts[0] : NULL;
}
