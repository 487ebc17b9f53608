/* Follows which registers may hold the context. It errs towards "reads". */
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

static const struct bpf_insn *find_read(const struct bpf_insn *insns, size_t count)
{
	g_autofree u16 *states = g_new0(u16, count + 1);
	bool changed = true;

	states[0] = REACHED | 1 << BPF_REG_1;
	while (changed) {
		changed = false;
		for (size_t i = 0; i < count; i++) {
			const struct bpf_insn *insn = &insns[i];
			bool is_jump = pl_insn_is_jump(insn);
			u16 holders = states[i];

			if (!holders || insn->code == (BPF_JMP | BPF_EXIT))
				continue;
			if (step(insn, &holders))
				return insn;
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
	return find_read(insns, count) != NULL;
}

bool pl_code_find_context_read(const struct bpf_insn *insns, size_t count, int *offset)
{
	const struct bpf_insn *insn = find_read(insns, count);

	if (!insn)
		return false;
	*offset = BPF_CLASS(insn->code) == BPF_LDX ? insn->off : PL_UNKNOWN_OFFSET;
	return true;
}
