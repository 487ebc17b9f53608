#include "kernel/tallies.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "kernel/cpus.h"
#include "kernel/rights.h"

#define CACHE_LINE 64

void pl_tallies_init(struct pl_tallies *tallies)
{
	*tallies = (struct pl_tallies){ .fd = -1, .add = pl_asm_new("tally") };
}

static size_t size_of(const struct pl_tallies *tallies)
{
	return (size_t)tallies->rows * tallies->row_size;
}

void pl_tallies_clear(struct pl_tallies *tallies)
{
	if (tallies->values)
		munmap((void *)tallies->values, size_of(tallies));
	pl_asm_free(tallies->add);
	pl_close(&tallies->fd);
}

/* The number of rows is a power of two, so that a mask shows the verifier that the CPU's row exists. */
static void generate_add(struct pl_tallies *tallies)
{
	struct pl_asm *code = tallies->add;

	pl_asm_mov(code, BPF_REG_6, BPF_REG_1);
	pl_asm_mov(code, BPF_REG_7, BPF_REG_2);
	pl_asm_helper(code, BPF_FUNC_get_smp_processor_id);
	pl_asm_alu_imm(code, BPF_AND, BPF_REG_0, (s32)tallies->rows - 1);
	pl_asm_alu_imm(code, BPF_MUL, BPF_REG_0, (s32)tallies->row_size / (s32)sizeof(u64));
	pl_asm_alu(code, BPF_ADD, BPF_REG_0, BPF_REG_6);
	pl_asm_alu_imm(code, BPF_MUL, BPF_REG_0, sizeof(u64));
	pl_asm_map_value(code, BPF_REG_1, &tallies->fd, 0);
	pl_asm_alu(code, BPF_ADD, BPF_REG_1, BPF_REG_0);
	pl_asm_atomic_add(code, BPF_REG_1, 0, BPF_REG_7);
	pl_asm_return(code, 0);
}

bool pl_tallies_create(struct pl_tallies *tallies, GError **error)
{
	g_autoptr(GArray) possible = pl_cpus_possible(error);
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);

	if (!possible)
		return false;
	tallies->rows = 1U << g_bit_storage(pl_cpus_limit(possible) - 1);
	tallies->row_size = PL_ROUND_UP((tallies->count + 1) * sizeof(u64), CACHE_LINE);
	tallies->fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "tallies", sizeof(u32), size_of(tallies), 1, &options);

	void *values =
		tallies->fd < 0 ? MAP_FAILED : mmap(NULL, size_of(tallies), PROT_READ, MAP_SHARED, tallies->fd, 0);

	if (values == MAP_FAILED)
		return pl_fail_kernel(error, errno, "cannot create probelet's counters");
	tallies->values = values;
	generate_add(tallies);
	return true;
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
	u64 sum = 0;

	for (size_t row = 0; counter && tallies->values && row < tallies->rows; row++)
		sum += __atomic_load_n(&tallies->values[row * tallies->row_size / sizeof(u64) + counter],
				       __ATOMIC_RELAXED);
	return sum;
}
