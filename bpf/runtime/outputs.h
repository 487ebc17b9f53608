/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Stands in for parts of bpf_perf_event_output() and bpf_ringbuf_reserve(). src/link/ringbuf.c has the rest. */
#pragma once

/* The slot of a perf event array that a call's @flags name. */
ROUTINE u64 slot_of_flags(u64 flags)
{
	u64 slot = flags & BPF_F_INDEX_MASK;

	return slot == BPF_F_CURRENT_CPU ? bpf_get_smp_processor_id() : slot;
}

/*
 * The script fills scratch memory, which is copied into a ring when it is submitted. @reservation is followed by
 * @capacity bytes.
 */
ROUTINE void *open_reservation(void *map, u64 size, struct pl_reservation *reservation, u64 capacity)
{
	if (size > capacity) {
		lose(E2BIG);
		return NULL;
	}
	reservation->map = map;
	reservation->size = size;
	return reservation + 1;
}
