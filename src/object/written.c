#include "object/written.h"

#include "bpf/asm.h"
#include "object/flow.h"

struct finder {
	const struct pl_object *object;
	const struct pl_function *function;
	GHashTable *written;
	bool has_unknown_store;
};

static void add(struct finder *finder, struct pl_held held)
{
	if (held.kind == PL_HELD_MAP || held.kind == PL_HELD_GLOBAL || pl_held_is_in_map(held))
		g_hash_table_add(finder->written, &finder->object->symbols[held.origin]);
}

/* How many of a call's first arguments it may write through. */
static int written_arguments(const struct bpf_insn *insn)
{
	switch (pl_insn_is_helper_call(insn) ? insn->imm : 0) {
	case BPF_FUNC_map_lookup_elem:
	case BPF_FUNC_current_task_under_cgroup:
	case BPF_FUNC_get_current_pid_tgid:
	case BPF_FUNC_get_current_uid_gid:
	case BPF_FUNC_ktime_get_ns:
		return 0;
	case BPF_FUNC_map_update_elem:
	case BPF_FUNC_map_delete_elem:
		return 1;
	default:
		return 5;
	}
}

static void visit(void *data, u32 index, const struct pl_flow_state *state)
{
	struct finder *finder = data;
	const struct bpf_insn *insn = &finder->function->insns[index];

	if (BPF_CLASS(insn->code) == BPF_ST || BPF_CLASS(insn->code) == BPF_STX) {
		add(finder, state->registers[insn->dst_reg]);
		finder->has_unknown_store |= state->registers[insn->dst_reg].kind == PL_HELD_UNKNOWN;
	}
	for (int i = 0; insn->code == (BPF_JMP | BPF_CALL) && i < written_arguments(insn); i++)
		add(finder, state->registers[BPF_REG_1 + i]);
}

GHashTable *pl_written_symbols(const struct pl_object *object, const GPtrArray *functions)
{
	struct finder finder = { object, .written = g_hash_table_new(NULL, NULL) };
	const struct pl_held arguments[5] = { 0 };

	for (guint i = 0; i < functions->len; i++) {
		finder.function = functions->pdata[i];
		pl_flow_follow(object, finder.function, arguments,
			       &(struct pl_flow_visitor){ NULL, visit, &finder, NULL });
	}
	pl_object_for_each_symbol(symbol, object) {
		const Elf64_Shdr *section = pl_object_section_of(object, symbol);

		if (section && !(section->sh_flags & SHF_WRITE))
			g_hash_table_remove(finder.written, symbol);
		else if (finder.has_unknown_store && ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT)
			g_hash_table_add(finder.written, (void *)symbol);
	}
	return finder.written;
}
