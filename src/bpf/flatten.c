#include "bpf/flatten.h"

#include "bpf/usage.h"

/* Linux 6.1 rounds each frame up to this, also an empty one. */
#define FRAME_UNIT 32

struct flattener {
	GPtrArray *functions;
	GHashTable *copies; /* by the original */
};

/* One function, as it is copied. */
struct copier {
	struct flattener *flattener;
	const struct pl_asm *function;
	u32 *live;
	u32 next;  /* the index of the instruction that comes next */
	u32 named; /* of PL_KEPT_REGISTERS, those that the copy has */
	u32 saved; /* the registers that it ever saves */
	/* The stack for what is inlined: where it starts, how much of it there may be, and how much is used. */
	u32 start, room, used;
};

static const struct pl_asm *flat_copy(struct flattener *flattener, const struct pl_asm *function);

void pl_asm_call_body(struct pl_asm *code, const struct pl_asm *body, u32 kept)
{
	pl_asm_raw(code, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, (s32)kept)->callee = body;
}

/* Adds the lowest of @candidates to @chosen, until that has @count. */
static u32 choose(u32 chosen, u32 candidates, int count)
{
	for (int reg = BPF_REG_6; reg <= BPF_REG_9 && __builtin_popcount(chosen) < count; reg++)
		chosen |= candidates & 1U << reg;
	return chosen;
}

/* A copy of @function that has @registers in place of those that it has of PL_KEPT_REGISTERS. */
static struct pl_asm *with_registers(const struct pl_asm *function, u32 registers)
{
	struct pl_asm *copy = pl_asm_new(function->name);
	u32 old = pl_asm_kept_registers(function);
	u8 renamed[MAX_BPF_REG];

	for (int reg = 0; reg < MAX_BPF_REG; reg++) {
		renamed[reg] = old >> reg & 1 ? __builtin_ctz(registers) : reg;
		registers &= ~(old >> reg & 1 ? 1U << renamed[reg] : 0);
	}
	pl_asm_copy(copy, function, NULL, NULL);
	for (u32 i = 0; i < copy->ops->len; i++) {
		struct pl_op *op = &g_array_index(copy->ops, struct pl_op, i);

		if (pl_op_registers(op) >> op->insn.src_reg & 1)
			op->insn.src_reg = renamed[op->insn.src_reg];
		op->insn.dst_reg = renamed[op->insn.dst_reg];
	}
	return copy;
}

static void inline_below(struct pl_asm *code, const struct pl_asm *function, u32 depth)
{
	u32 frame = code->frame;

	code->frame = depth;
	pl_asm_inline(code, function, NULL, NULL);
	code->frame = frame;
}

/* Inlines the flat @callee, so that it keeps the @live registers. Returns false if the stack has no room for that. */
static bool expand(struct copier *copier, struct pl_asm *code, const struct pl_asm *callee, u32 live)
{
	int count = __builtin_popcount(pl_asm_kept_registers(callee));
	u32 registers = choose(choose(choose(0, copier->named & ~live, count), ~live, count), live, count);
	u32 saved = registers & live, depth = copier->start;
	u32 needed = 8 * __builtin_popcount(saved) + pl_asm_stack_depth(callee);

	if (needed > copier->room)
		return false;

	g_autoptr(pl_asm) renamed = with_registers(callee, registers);
	s16 slots[MAX_BPF_REG] = { 0 };

	for (int reg = BPF_REG_6; reg <= BPF_REG_9; reg++) {
		if (saved >> reg & 1) {
			depth += 8;
			slots[reg] = (s16)-depth;
			pl_asm_store(code, 8, PL_FP, slots[reg], reg);
		}
	}
	inline_below(code, renamed, depth);
	for (int reg = BPF_REG_6; reg <= BPF_REG_9; reg++)
		if (saved >> reg & 1)
			pl_asm_load(code, 8, reg, PL_FP, slots[reg]);
	copier->named |= registers;
	copier->saved |= saved;
	copier->used = MAX(copier->used, needed);
	return true;
}

/* For pl_asm_copy(). */
static bool replace(struct pl_asm *code, const struct pl_op *op, void *data)
{
	struct copier *copier = data;
	u32 live = copier->live[++copier->next];

	if (!op->callee)
		return false;

	const struct pl_asm *callee = flat_copy(copier->flattener, op->callee);
	bool is_own_call = pl_insn_is_call(&op->insn) && callee->author == PL_BY_PROBELET;

	if (callee->author == PL_BY_SCRIPT_AS_BODY)
		inline_below(code, callee, op->insn.imm);
	else if (!is_own_call || !expand(copier, code, callee, live))
		pl_asm_raw(code, op->insn.code, op->insn.dst_reg, op->insn.src_reg, 0, 0)->callee = callee;
	return true;
}

/* The function's own stack is moved down by @shift. */
static struct pl_asm *copy_once(struct copier *copier, u32 shift)
{
	struct pl_asm *code = pl_asm_new(copier->function->name);

	copier->next = 0;
	copier->named = pl_asm_kept_registers(copier->function);
	code->frame = shift;
	pl_asm_copy(code, copier->function, replace, copier);
	return code;
}

/*
 * A script's function gives only the stack that a call would cost as well, or that the kernel counts anyway. That
 * goes above its own, whose depth is only an estimate in code that is not ours.
 */
static struct pl_asm *copy_expanded(struct copier *copier)
{
	u32 depth = pl_asm_stack_depth(copier->function);

	if (copier->function->author == PL_BY_PROBELET) {
		copier->start = depth;
		copier->room = UINT32_MAX;
		return copy_once(copier, 0);
	}
	copier->room = MAX(PL_ROUND_UP(depth, FRAME_UNIT), 2 * FRAME_UNIT) - depth;
	/* The first copy only shows how much is needed. */
	pl_asm_free(copy_once(copier, 0));
	return copy_once(copier, copier->used);
}

static const struct pl_asm *flat_copy(struct flattener *flattener, const struct pl_asm *function)
{
	struct pl_asm *copy = g_hash_table_lookup(flattener->copies, function);

	if (copy)
		return copy;
	copy = pl_asm_new(function->name);
	copy->author = function->author;
	copy->global = function->global;
	g_ptr_array_add(flattener->functions, copy);
	g_hash_table_insert(flattener->copies, (void *)function, copy);

	g_autofree u32 *live = pl_asm_live_registers(function);
	struct copier copier = { flattener, function, .live = live };
	g_autoptr(pl_asm) code = copy_expanded(&copier);
	u32 given = function->author == PL_BY_SCRIPT_AS_BODY ? 1U << BPF_REG_6 : 0;

	/* A register may be set only on the paths that read it later, and the verifier refuses to save it on others. */
	for (int reg = BPF_REG_6; reg <= BPF_REG_9; reg++)
		if ((copier.saved & ~given) >> reg & 1)
			pl_asm_set(copy, reg, 0);
	pl_asm_copy(copy, code, NULL, NULL);
	return copy;
}

const struct pl_asm *pl_flatten(const struct pl_asm *entry, GPtrArray *functions)
{
	g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);

	return flat_copy(&(struct flattener){ functions, copies }, entry);
}
