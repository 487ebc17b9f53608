/* Follows which registers may hold the context, or the array of a macro's arguments. It errs towards "reads". */
#include "object/context_use.h"

#include "bpf/asm.h"

#define REACHED (1 << 15)
#define CALL_ARGUMENTS 0x3e
#define CALL_CLOBBERS 0x3f

static bool reads_through_r3(s32 helper)
{
	return helper == BPF_FUNC_probe_read || helper == BPF_FUNC_probe_read_str ||
	       helper == BPF_FUNC_probe_read_kernel || helper == BPF_FUNC_probe_read_kernel_str;
}

/* Updates the set of @holders. Returns whether @insn reads the context, or lets it out of sight. */
static bool step(const struct bpf_insn *insn, u16 *holders)
{
	bool from_context = *holders & 1 << insn->src_reg;
	u16 before = *holders;

	switch (BPF_CLASS(insn->code)) {
	case BPF_LDX:
	case BPF_LD:
		*holders &= insn->code ? ~(1 << insn->dst_reg) : ~0;
		return BPF_CLASS(insn->code) == BPF_LDX && from_context;
	case BPF_STX:
		return from_context;
	case BPF_ALU:
	case BPF_ALU64:
		if (BPF_OP(insn->code) == BPF_MOV)
			*holders &= ~(1 << insn->dst_reg);
		if (BPF_SRC(insn->code) == BPF_X && from_context)
			*holders |= 1 << insn->dst_reg;
		return false;
	default:
		if (insn->code != (BPF_JMP | BPF_CALL))
			return false;
		*holders &= ~CALL_CLOBBERS;
		if (pl_insn_is_helper_call(insn))
			return insn->imm == BPF_FUNC_tail_call ||
			       (reads_through_r3(insn->imm) && before & 1 << BPF_REG_3);
		return before & CALL_ARGUMENTS;
	}
}

static bool flow(u16 *states, size_t count, size_t to, u16 holders)
{
	if (to >= count || (states[to] | holders) == states[to])
		return false;
	states[to] |= holders;
	return true;
}

/* Whether @insn makes a pointer to elsewhere from one of the @holders. */
static bool moves_pointer(const struct bpf_insn *insn, u16 holders)
{
	bool is_alu = BPF_CLASS(insn->code) == BPF_ALU || BPF_CLASS(insn->code) == BPF_ALU64;
	u16 inputs = 1 << insn->dst_reg | (BPF_SRC(insn->code) == BPF_X ? 1 << insn->src_reg : 0);

	return is_alu && BPF_OP(insn->code) != BPF_MOV && holders & inputs;
}

/*
 * The first instruction that reads through the pointer that starts in @reg. With @words, a plain load only sets the bit
 * of the word that it reads there, and the search goes on.
 */
static const struct bpf_insn *find_read(const struct bpf_insn *insns, size_t count, u8 reg, u32 *words)
{
	g_autofree u16 *states = g_new0(u16, count + 1);
	bool changed = true;

	states[0] = REACHED | 1 << reg;
	while (changed) {
		changed = false;
		for (size_t i = 0; i < count; i++) {
			const struct bpf_insn *insn = &insns[i];
			bool is_jump = pl_insn_is_jump(insn);
			u16 holders = states[i];

			if (!holders || insn->code == (BPF_JMP | BPF_EXIT))
				continue;
			if (words && moves_pointer(insn, holders))
				return insn;
			if (step(insn, &holders)) {
				if (!words || BPF_CLASS(insn->code) != BPF_LDX)
					return insn;
				*words |= 1U << (u16)insn->off / sizeof(u64) % 32;
			}
			if (!is_jump || BPF_OP(insn->code) != BPF_JA)
				flow(states, count, i + 1, holders);
			if (is_jump)
				changed |= flow(states, count, i + 1 + pl_insn_jump_distance(insn), holders);
		}
	}
	return NULL;
}

bool pl_code_reads_context(const struct bpf_insn *insns, size_t count)
{
	return find_read(insns, count, BPF_REG_1, NULL) != NULL;
}

bool pl_code_find_context_read(const struct bpf_insn *insns, size_t count, int *offset)
{
	const struct bpf_insn *insn = find_read(insns, count, BPF_REG_1, NULL);

	if (!insn)
		return false;
	*offset = BPF_CLASS(insn->code) == BPF_LDX ? insn->off : PL_UNKNOWN_OFFSET;
	return true;
}

u32 pl_code_used_arguments(const struct bpf_insn *insns, size_t count)
{
	u32 words = 0;

	return find_read(insns, count, BPF_REG_2, &words) ? UINT32_MAX : words;
}
