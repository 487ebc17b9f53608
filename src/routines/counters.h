/*
 * Counters that generated code raises, each CPU its own. They are in shared memory, because the kernel skips a CPU's
 * tracing programs for as long as a system call reads a map there.
 */
#pragma once

#include "bpf/asm.h"

/* Counters are numbered from 1; 0 stands for none. */
struct pl_counters {
	u32 count;
	int fd;
	struct pl_asm *add;  /* (counter, amount) */
	struct pl_asm *find; /* (counter) */
	const u64 *values;   /* a row for each CPU */
	u32 rows, row_size;
};

void pl_counters_init(struct pl_counters *counters);
void pl_counters_clear(struct pl_counters *counters);

static inline u32 pl_counter_new(struct pl_counters *counters)
{
	return ++counters->count;
}

/* Makes *@counter a new one, unless it is one already. */
static inline u32 pl_counter_once(struct pl_counters *counters, u32 *counter)
{
	if (!*counter)
		*counter = pl_counter_new(counters);
	return *counter;
}

/* As many counters in a row as hold a struct of @size bytes. Returns the first. */
static inline u32 pl_counter_new_block(struct pl_counters *counters, u32 size)
{
	u32 first = counters->count + 1;

	counters->count += PL_ROUND_UP(size, sizeof(u64)) / sizeof(u64);
	return first;
}

/* After the last pl_counter_new(), and before any code is loaded. */
bool pl_counters_create(struct pl_counters *counters, GError **error);

/* These add code that keeps r6 to r9. The second adds r2 instead of one. */
void pl_counter_increment(const struct pl_counters *counters, struct pl_asm *code, u32 counter);
void pl_counter_add(const struct pl_counters *counters, struct pl_asm *code, u32 counter);
/* This one makes no call, and changes only r1 and r2. All CPUs then share the first one's counter. */
void pl_counter_increment_in_place(const struct pl_counters *counters, struct pl_asm *code, u32 counter);
/* This one sets r0 to the address of this CPU's block. */
void pl_counter_find_block(const struct pl_counters *counters, struct pl_asm *code, u32 first);

u64 pl_counter_read(const struct pl_counters *counters, u32 counter);
/* One CPU's block, which may change at any moment. */
const void *pl_counter_block(const struct pl_counters *counters, u32 first, u32 row);
