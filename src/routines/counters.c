#include "routines/counters.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "kernel/cpus.h"
#include "kernel/rights.h"
#include "routines/standalone.h"

#define CACHE_LINE 64

void pl_counters_init(struct pl_counters *counters)
{
	*counters = (struct pl_counters){ .fd = -1,
					  .add = pl_asm_new("add to counter"),
					  .find = pl_asm_new("find counter") };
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
	pl_asm_free(counters->find);
	pl_close(&counters->fd);
}

/* Begins a function that generated code already calls, now that the map's shape is known. */
static void use_routine(struct pl_counters *counters, struct pl_asm *code, const struct pl_asm *routine)
{
	pl_asm_map_value(code, BPF_REG_3, &counters->fd, 0);
	pl_asm_set(code, BPF_REG_4, counters->rows - 1);
	pl_asm_set(code, BPF_REG_5, counters->row_size / sizeof(u64));
	pl_asm_inline(code, routine, NULL, NULL);
}

bool pl_counters_create(struct pl_counters *counters, GError **error)
{
	g_auto(pl_standalone) standalone = { 0 };
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);

	if (!pl_cpus_slot_count(&counters->rows, error) || !pl_standalone_open(&standalone, error))
		return false;
	counters->row_size = PL_ROUND_UP((counters->count + 1) * sizeof(u64), CACHE_LINE);
	counters->fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "counters", sizeof(u32), size_of(counters), 1, &options);

	void *values =
		counters->fd < 0 ? MAP_FAILED : mmap(NULL, size_of(counters), PROT_READ, MAP_SHARED, counters->fd, 0);

	if (values == MAP_FAILED)
		return pl_fail_kernel(error, errno, "cannot create probelet's counters");
	counters->values = values;
	use_routine(counters, counters->add, standalone.add_to_counter);
	pl_asm_return(counters->add, 0);
	use_routine(counters, counters->find, standalone.find_counter);
	pl_asm_exit(counters->find);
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

void pl_counter_increment_in_place(const struct pl_counters *counters, struct pl_asm *code, u32 counter)
{
	pl_asm_map_value(code, BPF_REG_1, &counters->fd, counter * sizeof(u64));
	pl_asm_set(code, BPF_REG_2, 1);
	pl_asm_atomic_add(code, BPF_REG_1, 0, BPF_REG_2);
}

void pl_counter_find_block(const struct pl_counters *counters, struct pl_asm *code, u32 first)
{
	pl_asm_set(code, BPF_REG_1, first);
	pl_asm_call(code, counters->find);
}

const void *pl_counter_block(const struct pl_counters *counters, u32 first, u32 row)
{
	return &counters->values[row * (counters->row_size / sizeof(u64)) + first];
}

u64 pl_counter_read(const struct pl_counters *counters, u32 counter)
{
	size_t row_words = counters->row_size / sizeof(u64);
	u64 sum = 0;

	if (!counter || !counters->values)
		return 0;
	for (size_t row = 0; row < counters->rows; row++)
		sum += __atomic_load_n(&counters->values[row * row_words + counter], __ATOMIC_RELAXED);
	return sum;
}
