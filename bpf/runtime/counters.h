/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The kernel's side of src/routines/counters.h. */
#pragma once

/* The number of rows is a power of two, so that @cpu_mask shows the verifier that the CPU's row exists. */
static __always_inline u64 *on_this_cpu(u64 counter, u64 *rows, u64 cpu_mask, u64 row_words)
{
	u64 *in_first_row = rows + counter;
	u64 row = bpf_get_smp_processor_id() & cpu_mask;

	return in_first_row + row * row_words;
}

ROUTINE void add_to_counter(u64 counter, u64 amount, u64 *rows, u64 cpu_mask, u64 row_words)
{
	__sync_fetch_and_add(on_this_cpu(counter, rows, cpu_mask, row_words), amount);
}

ROUTINE u64 *find_counter(u64 counter, u64 unused, u64 *rows, u64 cpu_mask, u64 row_words)
{
	return on_this_cpu(counter, rows, cpu_mask, row_words);
}
