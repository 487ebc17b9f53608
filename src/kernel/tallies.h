/*
 * Counters that generated code raises, each CPU its own. They are in shared memory, because the kernel skips a CPU's
 * tracing programs for as long as a system call reads a map there.
 */
#pragma once

#include "base/bpf_asm.h"

/* Counters are numbered from 1; 0 stands for none. */
struct pl_tallies {
	u32 count;
	int fd;
	struct pl_asm *add; /* (counter, amount) */
	const u64 *values;  /* a row for each CPU */
	u32 rows, row_size;
};

void pl_tallies_init(struct pl_tallies *tallies);
void pl_tallies_clear(struct pl_tallies *tallies);

static inline u32 pl_tally_new(struct pl_tallies *tallies)
{
	return ++tallies->count;
}

/* After the last pl_tally_new(), and before any code is loaded. */
bool pl_tallies_create(struct pl_tallies *tallies, GError **error);

/* These add code that keeps r6 to r9. The second adds r2 instead of one. */
void pl_tally_raise(const struct pl_tallies *tallies, struct pl_asm *code, u32 counter);
void pl_tally_add(const struct pl_tallies *tallies, struct pl_asm *code, u32 counter);

u64 pl_tally_read(const struct pl_tallies *tallies, u32 counter);
