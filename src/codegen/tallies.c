#include "codegen/tallies.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/fd.h"
#include "kernel/cpus.h"
#include "kernel/rights.h"

void pl_tallies_init(struct pl_tallies *tallies)
{
	struct pl_asm *code = pl_asm_new("tally");
	s16 key = pl_asm_alloc(code, sizeof(u32));
	pl_label done = pl_asm_label(code);

	*tallies = (struct pl_tallies){ .fd = -1, .add = code };
	pl_asm_mov(code, BPF_REG_6, BPF_REG_2);
	pl_asm_store(code, 4, PL_FP, key, BPF_REG_1);
	pl_asm_map(code, BPF_REG_1, &tallies->fd);
	pl_asm_address(code, BPF_REG_2, PL_FP, key);
	pl_asm_helper(code, BPF_FUNC_map_lookup_elem);
	pl_asm_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, done);
	pl_asm_atomic_add(code, BPF_REG_0, 0, BPF_REG_6);
	pl_asm_place(code, done);
	pl_asm_return(code, 0);
}

void pl_tallies_clear(struct pl_tallies *tallies)
{
	pl_asm_free(tallies->add);
	pl_close(&tallies->fd);
}

bool pl_tallies_create(struct pl_tallies *tallies, GError **error)
{
	tallies->fd = bpf_map_create(BPF_MAP_TYPE_PERCPU_ARRAY, "tallies", sizeof(u32), sizeof(u64), tallies->count + 1,
				     NULL);
	return tallies->fd >= 0 || pl_fail_kernel(error, errno, "cannot create probelet's counters");
}

void pl_tally_add(const struct pl_tallies *tallies, struct pl_asm *code, u32 counter)
{
	pl_asm_set(code, BPF_REG_1, counter);
	pl_asm_call(code, tallies->add);
}

void pl_tally_raise(const struct pl_tallies *tallies, struct pl_asm *code, u32 counter)
{
	pl_asm_set(code, BPF_REG_2, 1);
	pl_tally_add(tallies, code, counter);
}

u64 pl_tally_read(const struct pl_tallies *tallies, u32 counter)
{
	int cpus = pl_cpus_possible_count();
	g_autofree u64 *values = g_new0(u64, cpus);
	u64 sum = 0;

	if (counter && !bpf_map_lookup_elem(tallies->fd, &counter, values))
		for (int i = 0; i < cpus; i++)
			sum += values[i];
	return sum;
}
