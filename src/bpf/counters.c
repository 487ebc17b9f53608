#include "bpf/counters.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "kernel/cpus.h"
#include "kernel/rights.h"

#define CACHE_LINE 64

void pl_counters_init(struct pl_counters *counters)
{
	*counters = (struct pl_counters){ .fd = -1, .add = pl_asm_new("tally") };
}

static size_t size_of(const struct pl_counters *counters)
{
	return (size_t)counters->rows * counters->row_size;
}

void pl_counters_clear(struct pl_counters *counters)
{
	if (counters->values)
		munmap((void *)counters->values, size_of(counters));
	pl_asm_free(counters->add);
	pl_close(&counters->fd);
}

/* The number of rows is a power of two, so that a mask shows the verifier that the CPU's row exists. */
static void generate_add(struct pl_counters *counters)
{
	struct pl_asm *code = counters->add;

	pl_asm_mov(code, BPF_REG_6, BPF_REG_1);
	pl_asm_mov(code, BPF_REG_7, BPF_REG_2);
	pl_asm_helper(code, BPF_FUNC_get_smp_processor_id);
	pl_asm_alu_imm(code, BPF_AND, BPF_REG_0, (s32)counters->rows - 1);
	pl_asm_alu_imm(code, BPF_MUL, BPF_REG_0, (s32)counters->row_size / (s32)sizeof(u64));
	pl_asm_alu(code, BPF_ADD, BPF_REG_0, BPF_REG_6);
	pl_asm_alu_imm(code, BPF_MUL, BPF_REG_0, sizeof(u64));
	pl_asm_map_value(code, BPF_REG_1, &counters->fd, 0);
	pl_asm_alu(code, BPF_ADD, BPF_REG_1, BPF_REG_0);
	pl_asm_atomic_add(code, BPF_REG_1, 0, BPF_REG_7);
	pl_asm_return(code, 0);
}

bool pl_counters_create(struct pl_counters *counters, GError **error)
{
	g_autoptr(GArray) possible = pl_cpus_possible(error);
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);

	if (!possible)
		return false;
	counters->rows = 1U << g_bit_storage(pl_cpus_limit(possible) - 1);
	counters->row_size = PL_ROUND_UP((counters->count + 1) * sizeof(u64), CACHE_LINE);
	counters->fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "tallies", sizeof(u32), size_of(counters), 1, &options);

	void *values =
		counters->fd < 0 ? MAP_FAILED : mmap(NULL, size_of(counters), PROT_READ, MAP_SHARED, counters->fd, 0);

	if (values == MAP_FAILED)
		return pl_fail_kernel(error, errno, "cannot create probelet's counters");
	counters->values = values;
	generate_add(counters);
	return true;
}

void pl_counter_add(const struct pl_counters *counters, struct pl_asm *code, u32 counter)
{
	pl_asm_set(code, BPF_REG_1, counter);
	pl_asm_call(code, counters->add);
}

void pl_counter_increment(const struct pl_counters *counters, struct pl_asm *code, u32 counter)
{
	pl_asm_set(code, BPF_REG_2, 1);
	pl_counter_add(counters, code, counter);
}

u64 pl_counter_read(const struct pl_counters *counters, u32 counter)
{
	u64 sum = 0;

	for (size_t row = 0; counter && counters->values && row < counters->rows; row++)
		sum += __atomic_load_n(&counters->values[row * counters->row_size / sizeof(u64) + counter],
				       __ATOMIC_RELAXED);
	return sum;
}
