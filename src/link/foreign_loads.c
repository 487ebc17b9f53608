/*
 * To find the loads through an argument, this follows where each register's value comes from. A load that it does not
 * recognise stays as it is, and the verifier then refuses it. One that it takes for foreign in error still reads the
 * right bytes.
 */
#include "link/foreign_loads.h"

#define REGISTERS (BPF_REG_10 + 1)
#define STACK_WORDS (512 / 8)
#define SIGN_EXTENDING 0x80 /* BPF_MEMSX */

/* The order matters: those up to FOREIGN are all numbers to the verifier, and the later of two wins in a sum. */
enum origin {
	UNSET,	   /* nothing is in the register, on some way here */
	NUMBER,	   /* a constant, or a helper's result */
	FOREIGN,   /* an argument, what was read through one, or a sum with that */
	ARGUMENTS, /* points into their array */
	STACK,	   /* points to @offset from the frame pointer */
	OTHER,	   /* may be a pointer that the verifier knows */
};

struct value {
	u8 origin;
	s16 offset;
};

struct state {
	bool is_reached;
	struct value registers[REGISTERS];
	u8 stack[STACK_WORDS]; /* the origin of what each word holds */
};

struct pl_foreign_loads {
	const struct pl_asm *body;
	struct state *states; /* before each instruction */
	s16 stack;	      /* a word for each of r0 to r5, and one for what is read */
	u32 *unreadable;
	guint next; /* the instruction that is copied next */
};

static u8 join(u8 left, u8 right)
{
	if (left == right)
		return left;
	if (left == UNSET || right == UNSET)
		return UNSET;
	return left <= FOREIGN && right <= FOREIGN ? FOREIGN : OTHER;
}

/* Returns whether @to has changed. */
static bool merge(struct state *to, const struct state *from)
{
	struct state before = *to;

	if (!to->is_reached) {
		*to = *from;
		return true;
	}
	for (int i = 0; i < REGISTERS; i++) {
		struct value *value = &to->registers[i];

		value->origin = join(value->origin, from->registers[i].origin);
		if (value->origin == STACK && value->offset != from->registers[i].offset)
			value->origin = OTHER;
	}
	for (int i = 0; i < STACK_WORDS; i++)
		to->stack[i] = join(to->stack[i], from->stack[i]);
	for (int i = 0; i < REGISTERS; i++)
		if (to->registers[i].origin != before.registers[i].origin)
			return true;
	return memcmp(to->stack, before.stack, sizeof(to->stack)) != 0;
}

/* NULL unless it is a word of this function's stack. */
static u8 *word_at(struct state *state, struct value base, s16 offset)
{
	int word = (-(base.offset + offset) - 1) / 8;

	return base.origin == STACK && base.offset + offset < 0 && word < STACK_WORDS ? &state->stack[word] : NULL;
}

static struct value after_arithmetic(const struct bpf_insn *insn, struct value left, struct value right)
{
	bool is_wide = BPF_CLASS(insn->code) == BPF_ALU64, is_sum = BPF_OP(insn->code) == BPF_ADD;

	if (BPF_SRC(insn->code) == BPF_K || BPF_OP(insn->code) == BPF_END)
		right = (struct value){ NUMBER, 0 };
	if (BPF_OP(insn->code) == BPF_MOV)
		return is_wide || right.origin == FOREIGN ? right : (struct value){ NUMBER, 0 };
	if (left.origin == STACK && is_wide && is_sum && BPF_SRC(insn->code) == BPF_K)
		return (struct value){ STACK, (s16)(left.offset + insn->imm) };
	if (left.origin <= FOREIGN && right.origin <= FOREIGN)
		return (struct value){ MAX(MAX(left.origin, right.origin), NUMBER), 0 };
	if (!is_wide || (!is_sum && BPF_OP(insn->code) != BPF_SUB))
		return (struct value){ NUMBER, 0 };
	return (struct value){ left.origin == ARGUMENTS || right.origin == ARGUMENTS ? ARGUMENTS : OTHER, 0 };
}

static struct value loaded(struct state *state, const struct bpf_insn *insn)
{
	struct value base = state->registers[insn->src_reg];
	const u8 *word = word_at(state, base, insn->off);

	if (base.origin == ARGUMENTS || base.origin == FOREIGN || (word && *word == FOREIGN))
		return (struct value){ FOREIGN, 0 };
	if (BPF_SIZE(insn->code) != BPF_DW)
		return (struct value){ NUMBER, 0 };
	return (struct value){ word && *word != STACK ? *word : OTHER, 0 };
}

/* A timer has kept an argument from the entry. */
static u8 result_of(const struct bpf_insn *insn)
{
	bool is_kept = pl_insn_is_helper_call(insn) && (insn->imm & ~0xffff) == PL_CALL_ID(PL_CALL_TIMER_KEPT, 0);

	return is_kept ? FOREIGN : OTHER;
}

static void step(struct state *state, const struct bpf_insn *insn)
{
	struct value *target = &state->registers[insn->dst_reg], source = state->registers[insn->src_reg];
	u8 *word = word_at(state, *target, insn->off);

	switch (BPF_CLASS(insn->code)) {
	case BPF_ALU:
	case BPF_ALU64:
		*target = after_arithmetic(insn, *target, source);
		break;
	case BPF_LD:
		/* The second half of a wide load has the code 0. */
		if (insn->code)
			*target = (struct value){ insn->src_reg ? OTHER : NUMBER, 0 };
		break;
	case BPF_LDX:
		*target = loaded(state, insn);
		break;
	case BPF_ST:
	case BPF_STX:
		if (word)
			*word = BPF_CLASS(insn->code) == BPF_STX && source.origin != UNSET ? source.origin : NUMBER;
		/* A compare-and-swap answers in r0. */
		if (BPF_MODE(insn->code) == BPF_ATOMIC && insn->imm == BPF_CMPXCHG)
			state->registers[BPF_REG_0] = (struct value){ NUMBER, 0 };
		break;
	default:
		if (insn->code != (BPF_JMP | BPF_CALL))
			break;
		state->registers[BPF_REG_0] = (struct value){ result_of(insn), 0 };
		for (int i = BPF_REG_1; i <= BPF_REG_5; i++)
			state->registers[i] = (struct value){ UNSET, 0 };
	}
}

static bool follow_all(const struct pl_asm *body, struct state *states)
{
	bool has_changed = false;

	for (guint i = 0; i < body->ops->len; i++) {
		const struct pl_op *op = &g_array_index(body->ops, struct pl_op, i);
		bool is_jump = pl_insn_is_jump(&op->insn);
		struct state state = states[i];

		if (!state.is_reached || op->insn.code == (BPF_JMP | BPF_EXIT) || op->insn.dst_reg >= REGISTERS ||
		    op->insn.src_reg >= REGISTERS)
			continue;
		step(&state, &op->insn);
		if (!is_jump || BPF_OP(op->insn.code) != BPF_JA)
			merge(&states[i + 1], &state);
		if (is_jump)
			has_changed |= merge(&states[g_array_index(body->labels, u32, op->target)], &state);
	}
	return has_changed;
}

static bool is_foreign_load(const struct state *state, const struct bpf_insn *insn)
{
	return BPF_CLASS(insn->code) == BPF_LDX && insn->src_reg < REGISTERS &&
	       state->registers[insn->src_reg].origin == FOREIGN;
}

struct pl_foreign_loads *pl_foreign_loads_new(const struct pl_asm *body, struct pl_asm *copy, u32 *unreadable)
{
	g_autoptr(pl_foreign_loads) loads = g_new(struct pl_foreign_loads, 1);
	struct state *first = g_new0(struct state, body->ops->len + 1);

	*loads = (struct pl_foreign_loads){ .body = body, .states = first, .unreadable = unreadable };
	first->is_reached = true;
	first->registers[BPF_REG_1].origin = OTHER;
	first->registers[BPF_REG_2].origin = ARGUMENTS;
	first->registers[PL_FP].origin = STACK;
	memset(first->stack, NUMBER, sizeof(first->stack));
	while (follow_all(body, loads->states))
		;
	for (guint i = 0; i < body->ops->len; i++) {
		if (is_foreign_load(&loads->states[i], &g_array_index(body->ops, struct pl_op, i).insn)) {
			loads->stack = pl_asm_alloc(copy, 8 * (BPF_REG_5 + 2));
			return g_steal_pointer(&loads);
		}
	}
	return NULL;
}

void pl_foreign_loads_free(struct pl_foreign_loads *loads)
{
	g_free(loads->states);
	g_free(loads);
}

static u32 size_of_load(const struct bpf_insn *insn)
{
	static const u8 sizes[] = { [BPF_B] = 1, [BPF_H] = 2, [BPF_W] = 4, [BPF_DW] = 8 };

	return sizes[BPF_SIZE(insn->code)];
}

static bool reads_r0(const struct bpf_insn *insn)
{
	u8 class = BPF_CLASS(insn->code);
	bool is_source = insn->src_reg == BPF_REG_0, is_target = insn->dst_reg == BPF_REG_0;

	if (class == BPF_LD || insn->code == (BPF_JMP | BPF_CALL))
		return false;
	if (class == BPF_LDX)
		return is_source;
	if (class == BPF_ST || class == BPF_STX)
		return is_target || (class == BPF_STX && (is_source || insn->imm == BPF_CMPXCHG));
	if (pl_insn_is_jump(insn) && BPF_OP(insn->code) == BPF_JA)
		return false;
	if (BPF_SRC(insn->code) == BPF_X && BPF_OP(insn->code) != BPF_END && is_source)
		return true;
	return is_target && (pl_insn_is_jump(insn) || BPF_OP(insn->code) != BPF_MOV);
}

/* Whether some way on from the instruction @index reads r0 before it sets it. */
static bool needs_r0(const struct pl_asm *body, guint index, bool *is_seen)
{
	for (; index < body->ops->len && !is_seen[index]; index++) {
		const struct pl_op *op = &g_array_index(body->ops, struct pl_op, index);
		u8 class = BPF_CLASS(op->insn.code);

		is_seen[index] = true;
		if (reads_r0(&op->insn))
			return true;
		if (pl_insn_is_jump(&op->insn)) {
			if (needs_r0(body, g_array_index(body->labels, u32, op->target), is_seen))
				return true;
			if (BPF_OP(op->insn.code) == BPF_JA)
				return false;
		} else if (op->insn.code && op->insn.dst_reg == BPF_REG_0 && class != BPF_ST && class != BPF_STX) {
			return false;
		}
	}
	return false;
}

/* A bit for each register that must survive the read. A function without a result leaves r0 unfit to be stored. */
static u32 registers_to_keep(const struct pl_foreign_loads *loads, guint index)
{
	g_autofree bool *is_seen = g_new0(bool, loads->body->ops->len);
	u32 kept = 0;

	for (int i = BPF_REG_0; i <= BPF_REG_5; i++)
		if (loads->states[index].registers[i].origin != UNSET)
			kept |= 1 << i;
	return needs_r0(loads->body, index, is_seen) ? kept : kept & ~(1 << BPF_REG_0);
}

bool pl_foreign_load_add(struct pl_foreign_loads *loads, struct pl_linker *linker, struct pl_asm *code)
{
	guint index = loads->next++;
	const struct bpf_insn *insn = &g_array_index(loads->body->ops, struct pl_op, index).insn;

	if (!is_foreign_load(&loads->states[index], insn))
		return false;

	struct pl_counters *counters = &linker->codegen->counters;
	s16 stack = loads->stack, result = (s16)(stack + 8 * (BPF_REG_5 + 1));
	u32 kept = registers_to_keep(loads, index);
	pl_label is_read = pl_asm_label(code);

	for (int i = BPF_REG_0; i <= BPF_REG_5; i++)
		if (kept >> i & 1)
			pl_asm_store(code, 8, PL_FP, (s16)(stack + 8 * i), i);
	pl_asm_address(code, BPF_REG_3, insn->src_reg, insn->off);
	pl_asm_address(code, BPF_REG_1, PL_FP, result);
	pl_asm_set(code, BPF_REG_2, size_of_load(insn));
	pl_linker_read(linker, code, false);
	pl_asm_jump_imm(code, BPF_JSGE, BPF_REG_0, 0, is_read);
	*loads->unreadable = *loads->unreadable ?: pl_counter_new(counters);
	pl_counter_increment(counters, code, *loads->unreadable);
	pl_asm_return(code, 0);
	pl_asm_place(code, is_read);
	for (int i = BPF_REG_0; i <= BPF_REG_5; i++)
		if (kept >> i & 1)
			pl_asm_load(code, 8, i, PL_FP, (s16)(stack + 8 * i));
	pl_asm_load(code, size_of_load(insn), insn->dst_reg, PL_FP, result);
	if (BPF_MODE(insn->code) == SIGN_EXTENDING)
		pl_asm_extend(code, insn->dst_reg, 8 * size_of_load(insn), true);
	return true;
}
