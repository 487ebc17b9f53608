#include "link/stacks.h"

/* The routines of a copied stack take the call chain and their room. Here the first is kept in r9. */
#define CHAIN BPF_REG_9

/* The frames of the routine that takes a stack, of the wrapper, and of the trampoline or bpf_trace_run(). */
#define OWN_FRAMES 3

void pl_stacks_take(const struct pl_caller *caller, struct pl_asm *code, s16 context, u32 parts, u32 max_frames)
{
	struct pl_linker *linker = caller->linker;
	bool walks_user_frames = (parts & (PL_STACK_USER | PL_STACK_COPIED)) == PL_STACK_USER;

	pl_linker_region(linker, code, sizeof(struct pl_callchain), "stack %u", parts);
	if (!context) {
		linker->early_frames[parts] = MAX(linker->early_frames[parts], max_frames);
		return;
	}
	pl_asm_mov(code, CHAIN, BPF_REG_0);
	pl_asm_load(code, 8, BPF_REG_1, PL_FP, context);
	pl_asm_mov(code, BPF_REG_2, BPF_REG_0);
	pl_asm_set(code, BPF_REG_3, parts);
	pl_asm_set(code, BPF_REG_4, max_frames);
	/* A lean program takes its stacks in the wrapper, with the routine inlined. */
	pl_asm_set(code, BPF_REG_5, linker->is_on_own_stack ? OWN_FRAMES + caller->depth - linker->is_lean : 0);
	if (linker->call_role == PL_CALL_ROLE_ENTRY && walks_user_frames)
		pl_asm_call(code, linker->routines->take_entry_stack);
	else if (linker->call_role == PL_CALL_ROLE_RETURN && walks_user_frames)
		pl_asm_call(code, linker->routines->take_return_stack);
	else
		pl_asm_call(code, linker->routines->take_stack);
	pl_asm_mov(code, BPF_REG_0, CHAIN);
}

static void find_room(struct pl_linker *linker, struct pl_asm *code)
{
	pl_linker_region(linker, code, sizeof(struct pl_stack_room), "stack copy");
}

/* The routines are called one after the other, and not by each other, because the kernel limits the depth of calls. */
static void call_with_room(struct pl_linker *linker, struct pl_asm *code, const struct pl_asm *routine, u64 third)
{
	find_room(linker, code);
	pl_asm_mov(code, BPF_REG_1, CHAIN);
	pl_asm_mov(code, BPF_REG_2, BPF_REG_0);
	pl_asm_set(code, BPF_REG_3, third);
	pl_asm_call(code, routine);
}

/* With the call chain in r0. Jumps to @nothing_to_copy if the chain is complete as it is. */
static void read_user_state(struct pl_linker *linker, struct pl_asm *code, pl_label nothing_to_copy)
{
	u32 flags = 0;

	if (linker->call_role == PL_CALL_ROLE_ENTRY)
		flags = PL_USER_AT_ENTRY;
	if (linker->call_role == PL_CALL_ROLE_RETURN)
		flags = PL_USER_AT_RETURN;
	pl_asm_mov(code, CHAIN, BPF_REG_0);
	call_with_room(linker, code, linker->routines->read_user_state, flags);
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, nothing_to_copy);
	call_with_room(linker, code, linker->routines->read_python_frames, 0);
}

void pl_stacks_take_for(const struct pl_caller *caller, struct pl_asm *code, s16 context,
			const struct pl_channel *channel)
{
	struct pl_linker *linker = caller->linker;
	/* The kernel's stack at a system call's tracepoint is always the same. */
	bool in_syscall =
		linker->in_syscall || (channel->event->format && g_str_has_prefix(channel->event->name, "syscalls:"));
	u32 parts = in_syscall ? 0 : PL_STACK_KERNEL;

	if (channel->event->stack_copier == PL_NOT_COPIED) {
		/* For --call-graph dwarf, the record itself has the user stack. */
		parts |= PL_USER_STACK_OF_ID(channel->id) != 0 ? 0 : PL_STACK_USER;
		pl_stacks_take(caller, code, context, parts, channel->max_frames);
		return;
	}

	pl_label complete = pl_asm_label(code);

	pl_stacks_take(caller, code, context, parts | PL_STACK_USER | PL_STACK_COPIED, channel->max_frames);
	read_user_state(linker, code, complete);
	call_with_room(linker, code, linker->routines->send_user_stack, 0);
	pl_asm_place(code, complete);
	pl_asm_mov(code, BPF_REG_0, CHAIN);
}

/* With the call chain in r0. Returns the id from the function, unless the chain is complete without a copy. */
static void return_copied_id(struct pl_linker *linker, struct pl_asm *code)
{
	const struct pl_routines *routines = linker->routines;
	pl_label complete = pl_asm_label(code), made = pl_asm_label(code), done = pl_asm_label(code);

	read_user_state(linker, code, complete);
	call_with_room(linker, code, routines->recall_stack_id, 0);
	pl_asm_jump_imm(code, BPF_JNE, BPF_REG_0, 0, done);
	call_with_room(linker, code, routines->make_stack_id, 0);
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, made);
	call_with_room(linker, code, routines->send_user_stack, 0);
	call_with_room(linker, code, routines->define_copied_stack, linker->codegen->stacks->id);
	pl_asm_place(code, made);
	find_room(linker, code);
	pl_asm_load(code, 8, BPF_REG_0, BPF_REG_0, offsetof(struct pl_stack_room, id));
	pl_asm_place(code, done);
	pl_asm_exit(code);
	pl_asm_place(code, complete);
	pl_asm_mov(code, BPF_REG_0, CHAIN);
}

const struct pl_asm *pl_stacks_id(const struct pl_caller *caller, u32 parts)
{
	struct pl_linker *linker = caller->linker;
	const struct pl_caller inside = pl_caller_inside(caller);
	struct pl_asm *code = pl_linker_function(caller, NULL, "stack id %u", parts);

	if (code->ops->len)
		return code;
	if (parts & PL_STACK_USER && pl_instance_has_copied_ids(linker->instance))
		parts |= PL_STACK_COPIED;
	pl_stacks_take(&inside, code, pl_linker_keep_context(caller, code), parts, PL_MAX_FRAMES);
	if (parts & PL_STACK_COPIED)
		return_copied_id(linker, code);
	pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
	pl_asm_set(code, BPF_REG_2, parts);
	pl_asm_set(code, BPF_REG_3, linker->codegen->stacks->id);
	pl_asm_call(code, linker->routines->stack_id);
	pl_asm_exit(code);
	return code;
}

#define CONTEXT BPF_REG_6
#define MAP BPF_REG_7
#define FLAGS BPF_REG_8
#define ID BPF_REG_9

/* Where the kernel's walk starts in the program itself, FLAGS must skip the @frames that probelet has added to it. */
static void skip_own_frames(const struct pl_linker *linker, struct pl_asm *code, u32 frames)
{
	if (!linker->is_on_own_stack)
		return;

	pl_label is_user = pl_asm_label(code);

	pl_asm_jump_imm(code, BPF_JSET, FLAGS, BPF_F_USER_STACK, is_user);
	pl_asm_alu_imm(code, BPF_ADD, FLAGS, (s32)frames);
	pl_asm_place(code, is_user);
}

/* What is shown leaves out the program's own frames, like any other stack. */
static void skip_at_least(const struct pl_linker *linker, struct pl_asm *code, u32 frames)
{
	if (!linker->is_on_own_stack)
		return;

	pl_label enough = pl_asm_label(code);

	pl_asm_mov(code, BPF_REG_1, FLAGS);
	pl_asm_alu_imm(code, BPF_AND, BPF_REG_1, BPF_F_SKIP_FIELD_MASK | BPF_F_USER_STACK);
	pl_asm_jump_imm(code, BPF_JGE, BPF_REG_1, (s32)frames, enough);
	pl_asm_set(code, FLAGS, frames);
	pl_asm_place(code, enough);
}

static void add_first_id_of_map(const GPtrArray *maps, struct pl_asm *code)
{
	for (guint i = 1; i < maps->len; i++) {
		pl_label other = pl_asm_label(code);

		pl_asm_map(code, BPF_REG_1, &((struct pl_map *)maps->pdata[i])->fd);
		pl_asm_jump(code, BPF_JNE, BPF_REG_1, MAP, other);
		pl_asm_alu_imm(code, BPF_ADD, ID, (s32)(i * PL_STACK_MAP_IDS));
		pl_asm_place(code, other);
	}
}

const struct pl_asm *pl_stacks_map_id(const struct pl_caller *caller)
{
	struct pl_linker *linker = caller->linker;
	struct pl_asm *code = pl_linker_function(caller, NULL, "stack map id");

	if (code->ops->len)
		return code;

	pl_label done = pl_asm_label(code);

	pl_asm_mov(code, CONTEXT, BPF_REG_1);
	pl_asm_mov(code, MAP, BPF_REG_2);
	pl_asm_mov(code, FLAGS, BPF_REG_3);
	skip_own_frames(linker, code, 1);
	pl_asm_mov(code, BPF_REG_3, FLAGS);
	pl_asm_helper(code, BPF_FUNC_get_stackid);
	pl_asm_mov(code, ID, BPF_REG_0);
	pl_asm_jump_imm(code, BPF_JSLT, ID, 0, done);
	add_first_id_of_map(linker->codegen->stack_maps, code);
	skip_own_frames(linker, code, 1);
	skip_at_least(linker, code, OWN_FRAMES + pl_caller_inside(caller).depth);
	pl_linker_region(linker, code, sizeof(struct pl_callchain), "symbol");
	pl_asm_mov(code, BPF_REG_1, CONTEXT);
	pl_asm_mov(code, BPF_REG_2, BPF_REG_0);
	pl_asm_mov(code, BPF_REG_3, FLAGS);
	pl_asm_mov(code, BPF_REG_4, ID);
	pl_asm_set(code, BPF_REG_5, linker->codegen->stacks->id);
	pl_asm_call(code, linker->routines->define_map_stack);
	pl_asm_place(code, done);
	pl_asm_mov(code, BPF_REG_0, ID);
	pl_asm_exit(code);
	return code;
}
