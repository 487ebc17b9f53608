#include "link/updates.h"

#include <errno.h>

/* (map) -> -E2BIG */
static const struct pl_asm *count_full_map(const struct pl_caller *caller)
{
	struct pl_asm *code = pl_linker_function(caller, NULL, "full map");
	const GPtrArray *tables = caller->linker->instance->tables;
	const struct pl_counters *counters = &caller->linker->codegen->counters;

	if (code->ops->len)
		return code;
	for (guint i = 0; i < tables->len; i++) {
		const struct pl_table *table = tables->pdata[i];
		pl_label other = pl_asm_label(code);

		if (table->kind != PL_MAP_KIND_HASH || !pl_map_is_hash(table->map))
			continue;
		pl_asm_map(code, BPF_REG_2, &table->map->fd);
		pl_asm_jump(code, BPF_JNE, BPF_REG_1, BPF_REG_2, other);
		if (caller->linker->is_lean)
			pl_counter_increment_in_place(counters, code, table->dropped);
		else
			pl_counter_increment(counters, code, table->dropped);
		pl_asm_return(code, -E2BIG);
		pl_asm_place(code, other);
	}
	pl_asm_return(code, -E2BIG);
	return code;
}

/* Makes the call. What is added next runs only for a full map, up to the label that this returns. */
static pl_label update(struct pl_asm *code)
{
	pl_label stored = pl_asm_label(code);

	pl_asm_helper(code, BPF_FUNC_map_update_elem);
	pl_asm_raw(code, BPF_JMP32 | BPF_JNE | BPF_K, BPF_REG_0, 0, 0, -E2BIG)->target = stored;
	return stored;
}

/* As the helper. */
static const struct pl_asm *update_any_map(const struct pl_caller *caller)
{
	struct pl_asm *code = pl_linker_function(caller, NULL, "update map");

	if (code->ops->len)
		return code;
	pl_asm_mov(code, BPF_REG_6, BPF_REG_1);

	pl_label stored = update(code);

	pl_asm_mov(code, BPF_REG_1, BPF_REG_6);
	pl_asm_call(code, count_full_map(caller));
	pl_asm_place(code, stored);
	pl_asm_exit(code);
	return code;
}

void pl_update_add(const struct pl_caller *caller, struct pl_asm *code, s16 kept_map, const struct pl_op *map_setter)
{
	bool is_named =
		map_setter && map_setter->insn.code == PL_LOAD_IMM64 && map_setter->insn.src_reg == BPF_PSEUDO_MAP_FD;

	if (!kept_map && !is_named) {
		pl_asm_call(code, update_any_map(caller));
		return;
	}
	if (kept_map)
		pl_asm_store(code, 8, PL_FP, kept_map, BPF_REG_1);

	pl_label stored = update(code);

	if (kept_map)
		pl_asm_load(code, 8, BPF_REG_1, PL_FP, kept_map);
	else
		pl_asm_map(code, BPF_REG_1, &map_setter->insn.imm);
	pl_asm_call(code, count_full_map(caller));
	pl_asm_place(code, stored);
}
