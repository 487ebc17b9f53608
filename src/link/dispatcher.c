#include "link/dispatcher.h"

#include "link/memory.h"
#include "link/wrapper.h"
#include "probe/lists.h"
#include "probe/syscall.h"
#include "syscall/table.h"
#include "base/glob.h"

/* The table's first row is for all sites together. Then each has its own. */
#define TABLE_ROW PL_ROUND_UP(PL_SYSCALL_SLOTS, 8)

struct dispatcher {
	struct pl_linked *linked;
	const GArray *inputs;
	struct pl_private_map *table;
	bool checks_once; /* all sites admit the same hits */
	/* Stack slots. */
	s16 context, number, abi;
};

static const struct pl_link_input *input_at(const GArray *inputs, guint index)
{
	return &g_array_index(inputs, struct pl_link_input, index);
}

static void select_call(const struct pl_syscall_site *syscall, const char *name, u8 *row)
{
	int native = pl_syscall_number(PL_ABI_NATIVE, name);
	int compat = pl_syscall_number(PL_ABI_COMPAT, name);

	if (native >= 0)
		row[native] |= PL_SYSCALL_NATIVE;
	if (compat >= 0 && !syscall->only_native)
		row[compat] |= PL_SYSCALL_COMPAT;
}

static void select_calls(const struct pl_link_input *input, u8 *row)
{
	const struct pl_syscall_site *syscall = &input->site->syscall;

	if (strcmp(syscall->name, "*") == 0) {
		if (input->instance->selected_calls)
			memcpy(row, input->instance->selected_calls, PL_SYSCALL_SLOTS);
		else
			memset(row, PL_SYSCALL_NATIVE | PL_SYSCALL_COMPAT, PL_SYSCALL_SLOTS);
		return;
	}
	if (!pl_glob_has_wildcards(syscall->name)) {
		select_call(syscall, syscall->name, row);
		return;
	}
	for (const struct pl_syscall *call = pl_syscalls; call->name; call++)
		if (pl_glob_match_string(syscall->name, call->name))
			select_call(syscall, call->name, row);
}

static u8 *row_of(u8 *table, guint index)
{
	return table + (size_t)(index + 1) * TABLE_ROW;
}

static void leave_calls_to_earlier_names(const GArray *inputs, guint index, u8 *table)
{
	for (guint earlier = 0; earlier < index; earlier++) {
		if (!pl_probes_share_list(input_at(inputs, earlier)->site->probe, input_at(inputs, index)->site->probe))
			continue;
		for (u32 slot = 0; slot < PL_SYSCALL_SLOTS; slot++)
			row_of(table, index)[slot] &= ~row_of(table, earlier)[slot];
	}
}

static struct pl_private_map *new_table(const GArray *inputs)
{
	struct pl_private_map *table = pl_private_map_new("calls", "the table of system calls");

	table->size = (inputs->len + 1) * TABLE_ROW;
	table->contents = g_malloc0(table->size);

	u8 *all = table->contents;

	for (guint i = 0; i < inputs->len; i++) {
		u8 *row = row_of(all, i);

		select_calls(input_at(inputs, i), row);
		leave_calls_to_earlier_names(inputs, i, all);
		for (u32 slot = 0; slot < PL_SYSCALL_SLOTS; slot++)
			all[slot] |= row[slot];
	}
	return table;
}

/* Sets r0 to the row's byte for the number in r1, which it keeps. */
static void look_up_call(const struct dispatcher *dispatcher, u32 row)
{
	struct pl_asm *code = dispatcher->linked->entry;

	pl_asm_map_value(code, BPF_REG_0, &dispatcher->table->fd, row * TABLE_ROW);
	pl_asm_alu(code, BPF_ADD, BPF_REG_0, BPF_REG_1);
	pl_asm_load(code, 1, BPF_REG_0, BPF_REG_0, 0);
}

static void leave_unless_r0(struct pl_asm *code, s32 result)
{
	pl_label stay = pl_asm_label(code);

	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, stay);
	pl_asm_return(code, result);
	pl_asm_place(code, stay);
}

static bool admit_alike(const GArray *inputs)
{
	for (guint i = 1; i < inputs->len; i++)
		if (pl_admission_of(input_at(inputs, i)) != pl_admission_of(input_at(inputs, 0)))
			return false;
	return true;
}

/* Fills the stack slots, unless the program leaves because no site wants this call or this task. */
static void add_prologue(const struct dispatcher *dispatcher)
{
	const struct pl_link_input *first = input_at(dispatcher->inputs, 0);
	const struct pl_site *site = first->site;
	struct pl_asm *code = dispatcher->linked->entry;

	pl_asm_store(code, 8, PL_FP, dispatcher->context, BPF_REG_1);
	pl_syscall_fetch_number(site, code, BPF_REG_1, BPF_REG_1);
	pl_code_clamp(code, BPF_REG_1, PL_SYSCALL_SLOTS - 1);
	look_up_call(dispatcher, 0);
	leave_unless_r0(code, site->result);
	pl_asm_store(code, 8, PL_FP, dispatcher->number, BPF_REG_1);
	pl_asm_set(code, BPF_REG_1, dispatcher->checks_once ? pl_admission_of(first) : PL_ADMIT_ALWAYS);
	pl_asm_inline(code, first->instance->codegen->runtime->routines.admitted_abi, NULL, NULL);
	leave_unless_r0(code, site->result);
	pl_asm_store(code, 8, PL_FP, dispatcher->abi, BPF_REG_0);
}

static bool add_site(const struct dispatcher *dispatcher, guint index, GError **error)
{
	struct pl_asm *code = dispatcher->linked->entry;
	u32 frame = code->frame;
	struct pl_wrapper wrapper;

	pl_wrapper_init(&wrapper, dispatcher->linked, input_at(dispatcher->inputs, index), index, dispatcher->context);
	wrapper.abi = dispatcher->abi;
	pl_asm_load(code, 8, BPF_REG_1, PL_FP, dispatcher->number);
	look_up_call(dispatcher, index + 1);
	pl_asm_load(code, 8, BPF_REG_1, PL_FP, dispatcher->abi);
	pl_asm_alu(code, BPF_AND, BPF_REG_0, BPF_REG_1);
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, wrapper.skip);
	if (!dispatcher->checks_once)
		pl_wrapper_check(&wrapper);
	if (!pl_wrapper_run(&wrapper, error))
		return false;
	/* The next site uses the same stack. */
	code->frame = frame;
	return true;
}

bool pl_link_dispatcher(struct pl_linked *linked, const GArray *inputs, GError **error)
{
	const struct pl_site *first = input_at(inputs, 0)->site;
	struct dispatcher dispatcher = {
		.linked = linked,
		.inputs = inputs,
		.table = new_table(inputs),
		.checks_once = admit_alike(inputs),
	};

	g_ptr_array_add(linked->maps, dispatcher.table);
	dispatcher.context = pl_asm_alloc(linked->entry, 8);
	dispatcher.number = pl_asm_alloc(linked->entry, 8);
	dispatcher.abi = pl_asm_alloc(linked->entry, 8);
	add_prologue(&dispatcher);
	for (guint i = 0; i < inputs->len; i++)
		if (!add_site(&dispatcher, first->syscall.at_exit ? inputs->len - 1 - i : i, error))
			return false;
	pl_asm_return(linked->entry, first->result);
	return true;
}
