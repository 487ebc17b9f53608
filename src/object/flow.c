#include "object/flow.h"

#include "bpf/asm.h"

#define ARGUMENTS 5

static const struct pl_held unknown = { PL_HELD_UNKNOWN };

struct walk {
	const struct pl_object *object;
	const struct pl_function *function;
	const struct pl_flow_visitor *visitor;
	struct pl_flow_state **joined; /* for each instruction that is jumped to: all the states that arrive there */
	bool has_changed;
};

static bool is_pointer(struct pl_held held)
{
	return held.kind >= PL_HELD_FRAME;
}

struct pl_held pl_held_moved(struct pl_held pointer, s64 distance)
{
	s64 offset = pointer.offset + distance;

	if (!is_pointer(pointer))
		return unknown;
	if (pointer.offset != PL_ANY_OFFSET)
		pointer.offset = offset == (s32)offset ? (s32)offset : PL_ANY_OFFSET;
	return pointer;
}

/* Where paths meet, the higher rank wins. A pointer may be NULL on one of them, and a stack id may be -1. */
enum rank {
	RANK_NUMBER,
	RANK_KNOWN,
	RANK_UNKNOWN,
	RANK_ON_ANY_PATH
};

static enum rank rank_of(struct pl_held held)
{
	if (held.kind == PL_HELD_RESERVATION || held.kind == PL_HELD_STACK_ID)
		return RANK_ON_ANY_PATH;
	if (held.kind == PL_HELD_UNKNOWN)
		return RANK_UNKNOWN;
	return held.kind == PL_HELD_NUMBER ? RANK_NUMBER : RANK_KNOWN;
}

/* Its result never has a lower rank than @old, and changes at most once at that rank. So the walk ends. */
static struct pl_held join(struct pl_held old, struct pl_held other)
{
	if (pl_held_equal(old, other) || rank_of(old) > rank_of(other))
		return old;
	if (rank_of(old) < rank_of(other))
		return other;
	if (is_pointer(old) && old.kind == other.kind && old.origin == other.origin)
		return (struct pl_held){ old.kind, old.origin, PL_ANY_OFFSET };
	return rank_of(old) == RANK_ON_ANY_PATH ? old : unknown;
}

static void join_all(struct walk *walk, struct pl_held *old, const struct pl_held *other, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct pl_held both = join(old[i], other[i]);

		walk->has_changed |= !pl_held_equal(both, old[i]);
		old[i] = both;
	}
}

static void arrive(struct walk *walk, s64 index, const struct pl_flow_state *state)
{
	if (index < 0 || index >= walk->function->count)
		return;

	struct pl_flow_state *joined = walk->joined[index];

	if (!joined) {
		walk->joined[index] = g_memdup2(state, sizeof(*state));
		walk->has_changed = true;
		return;
	}
	join_all(walk, joined->registers, state->registers, G_N_ELEMENTS(joined->registers));
	join_all(walk, joined->slots, state->slots, G_N_ELEMENTS(joined->slots));
}

/* -1 for an offset that starts no slot. */
static int slot_at(s64 offset)
{
	if (offset < -PL_FRAME_SIZE || offset >= 0 || offset % PL_SLOT_SIZE)
		return -1;
	return (int)(offset + PL_FRAME_SIZE) / PL_SLOT_SIZE;
}

struct pl_held pl_flow_slot(const struct pl_flow_state *state, s64 offset)
{
	return slot_at(offset) < 0 ? unknown : state->slots[slot_at(offset)];
}

/* A helper may write to the stack, so a number there is not trusted. */
static void store(struct pl_flow_state *state, const struct bpf_insn *insn)
{
	struct pl_held place = pl_held_moved(state->registers[insn->dst_reg], insn->off);
	struct pl_held value = state->registers[insn->src_reg];
	bool is_kept =
		BPF_CLASS(insn->code) == BPF_STX && BPF_MODE(insn->code) == BPF_MEM && value.kind != PL_HELD_NUMBER;

	if (place.kind != PL_HELD_FRAME || slot_at(place.offset) < 0)
		return;
	state->slots[slot_at(place.offset)] = is_kept ? value : unknown;
	if (BPF_SIZE(insn->code) == BPF_DW && slot_at(place.offset + PL_SLOT_SIZE) >= 0)
		state->slots[slot_at(place.offset + PL_SLOT_SIZE)] = unknown;
}

static struct pl_held load(const struct walk *walk, const struct pl_flow_state *state, const struct bpf_insn *insn)
{
	struct pl_held place = pl_held_moved(state->registers[insn->src_reg], insn->off);

	if (place.kind == PL_HELD_FRAME)
		return pl_flow_slot(state, place.offset);
	if (place.kind == PL_HELD_MAP_VALUE && walk->visitor->load)
		return walk->visitor->load(walk->visitor->data, place);
	return unknown;
}

static struct pl_held load_constant(const struct walk *walk, u32 index)
{
	const struct pl_mention *reference = &walk->function->references[index];

	if (!reference->symbol)
		return unknown;
	return (struct pl_held){ pl_symbol_is_map(walk->object, reference->symbol) ? PL_HELD_MAP : PL_HELD_GLOBAL,
				 reference->symbol - walk->object->symbols, (s32)reference->offset };
}

static struct pl_held shifted(struct pl_held value, struct pl_held bits, bool is_left)
{
	if (bits.kind != PL_HELD_NUMBER || (u32)bits.offset > 32)
		return unknown;
	if (value.kind == PL_HELD_LOG2 && ABS(value.offset) <= 64)
		return (struct pl_held){ PL_HELD_LOG2,
					 .offset = value.offset + (is_left ? bits.offset : -bits.offset) };
	/* Two shifts by 32 widen an int. */
	return value.kind == PL_HELD_STACK_ID && bits.offset == 32 ? value : unknown;
}

/* A pointer plus something that is no constant. */
static struct pl_held indexed(struct pl_held pointer, struct pl_held index)
{
	bool is_bucket = pointer.kind == PL_HELD_MAP_VALUE && index.kind == PL_HELD_LOG2;

	if (is_bucket && index.offset == 2)
		return (struct pl_held){ PL_HELD_BUCKET_32, pointer.origin, pointer.offset };
	if (is_bucket && index.offset == 3)
		return (struct pl_held){ PL_HELD_BUCKET_64, pointer.origin, pointer.offset };
	return is_pointer(pointer) ? (struct pl_held){ pointer.kind, pointer.origin, PL_ANY_OFFSET } : unknown;
}

/* Some functions of that name give the logarithm plus one, and those would mislabel every bucket. */
static bool adds_odd_number(const struct bpf_insn *insn)
{
	bool is_alu = BPF_CLASS(insn->code) == BPF_ALU || BPF_CLASS(insn->code) == BPF_ALU64;

	return is_alu && BPF_OP(insn->code) == BPF_ADD && BPF_SRC(insn->code) == BPF_K && insn->imm % 2;
}

static bool is_log2_function(const struct pl_object *object, const Elf64_Sym *symbol)
{
	if (!symbol || !pl_is_log2_name(pl_object_symbol_name(object, symbol)) || !pl_object_section_of(object, symbol))
		return false;

	g_autofree struct bpf_insn *insns = g_memdup2(pl_object_value(object, symbol), symbol->st_size);

	for (size_t i = 0; i < symbol->st_size / sizeof(*insns); i++)
		if (adds_odd_number(&insns[i]))
			return false;
	return true;
}

static bool computes_log2(const struct walk *walk, const struct pl_flow_state *state, u32 index)
{
	const struct bpf_insn *insn = &walk->function->insns[index];

	if (!walk->visitor->in_log2 || !walk->visitor->in_log2[index])
		return false;
	return BPF_OP(insn->code) != BPF_MOV && !adds_odd_number(insn) && !is_pointer(state->registers[insn->dst_reg]);
}

static struct pl_held compute(const struct pl_flow_state *state, const struct bpf_insn *insn)
{
	struct pl_held left = state->registers[insn->dst_reg], right = { PL_HELD_NUMBER, .offset = insn->imm };

	if (BPF_SRC(insn->code) == BPF_X)
		right = state->registers[insn->src_reg];
	switch (BPF_OP(insn->code)) {
	case BPF_MOV:
		return right;
	case BPF_ADD:
		if (right.kind == PL_HELD_NUMBER)
			return pl_held_moved(left, right.offset);
		return is_pointer(left) ? indexed(left, right) : indexed(right, left);
	case BPF_LSH:
	case BPF_RSH:
	case BPF_ARSH:
		return shifted(left, right, BPF_OP(insn->code) == BPF_LSH);
	default:
		return unknown;
	}
}

static struct pl_held result_of_call(const struct walk *walk, const struct pl_flow_state *state, u32 index)
{
	const struct bpf_insn *insn = &walk->function->insns[index];
	const Elf64_Sym *callee = walk->function->references[index].symbol;
	const struct pl_held *first = &state->registers[BPF_REG_1], *second = &state->registers[BPF_REG_2];

	if (is_log2_function(walk->object, callee))
		return (struct pl_held){ .kind = PL_HELD_LOG2 };
	if (!pl_insn_is_helper_call(insn))
		return unknown;
	if (insn->imm == BPF_FUNC_ktime_get_ns || insn->imm == BPF_FUNC_ktime_get_boot_ns)
		return (struct pl_held){ .kind = PL_HELD_TIME };
	if (insn->imm == BPF_FUNC_map_lookup_elem && first->kind == PL_HELD_MAP)
		return (struct pl_held){ PL_HELD_MAP_VALUE, .origin = first->origin };
	if (insn->imm == BPF_FUNC_get_stackid && second->kind == PL_HELD_MAP)
		return (struct pl_held){ PL_HELD_STACK_ID, .origin = second->origin };
	if (insn->imm == BPF_FUNC_ringbuf_reserve)
		return (struct pl_held){ PL_HELD_RESERVATION, .origin = index };
	return unknown;
}

/* Changes @state as the instruction would. Returns whether the next one follows it. */
static bool step(struct walk *walk, u32 index, struct pl_flow_state *state)
{
	const struct bpf_insn *insn = &walk->function->insns[index];

	switch (BPF_CLASS(insn->code)) {
	case BPF_LD:
		/* The second half of a long constant has no code. */
		if (insn->code)
			state->registers[insn->dst_reg] = load_constant(walk, index);
		return true;
	case BPF_LDX:
		state->registers[insn->dst_reg] = load(walk, state, insn);
		return true;
	case BPF_ST:
	case BPF_STX:
		store(state, insn);
		return true;
	case BPF_ALU:
	case BPF_ALU64:
		if (computes_log2(walk, state, index))
			state->registers[insn->dst_reg] = (struct pl_held){ .kind = PL_HELD_LOG2 };
		else
			state->registers[insn->dst_reg] = compute(state, insn);
		return true;
	default:
		break;
	}
	if (pl_insn_is_jump(insn)) {
		arrive(walk, (s64)index + 1 + pl_insn_jump_distance(insn), state);
		return BPF_OP(insn->code) != BPF_JA;
	}
	if (BPF_OP(insn->code) != BPF_CALL)
		return false;
	state->registers[BPF_REG_0] = result_of_call(walk, state, index);
	for (int i = 0; i < ARGUMENTS; i++)
		state->registers[BPF_REG_1 + i] = unknown;
	return true;
}

static void pass(struct walk *walk, bool visits)
{
	struct pl_flow_state state = { 0 };
	bool is_reached = false;

	for (u32 i = 0; i < walk->function->count; i++) {
		const struct bpf_insn *insn = &walk->function->insns[i];

		if (walk->joined[i] && is_reached)
			arrive(walk, i, &state);
		if (walk->joined[i]) {
			state = *walk->joined[i];
			is_reached = true;
		}
		is_reached &= insn->dst_reg < MAX_BPF_REG && insn->src_reg < MAX_BPF_REG;
		if (!is_reached)
			continue;
		if (visits)
			walk->visitor->visit(walk->visitor->data, i, &state);
		is_reached = step(walk, i, &state);
	}
}

void pl_flow_follow(const struct pl_object *object, const struct pl_function *function, const struct pl_held *arguments,
		    const struct pl_flow_visitor *visitor)
{
	g_autofree struct pl_flow_state **joined = g_new0(struct pl_flow_state *, function->count);
	struct walk walk = { object, function, visitor, joined, false };
	struct pl_flow_state entry = { .registers[BPF_REG_10] = { PL_HELD_FRAME } };

	for (u32 i = 0; i < ARGUMENTS; i++)
		entry.registers[BPF_REG_1 + i] =
			arguments[i].kind ? arguments[i]
					  : (struct pl_held){ PL_HELD_ARGUMENT, .origin = BPF_REG_1 + i };
	arrive(&walk, 0, &entry);
	while (walk.has_changed) {
		walk.has_changed = false;
		pass(&walk, false);
	}
	pass(&walk, true);
	for (u32 i = 0; i < function->count; i++)
		g_free(joined[i]);
}
