/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A program's scratch memory has a share for each CPU. Tasks on one CPU can preempt each other inside a user probe, so
 * there a share is a cache line with the thread ids of its owners, and then a slot for each of them.
 */
#pragma once

ROUTINE u32 own_tid(void)
{
	return current_tid();
}

/* PL_SCRATCH_SLOTS when it has none. Without branches, which the verifier would follow one by one. */
static __always_inline u64 slot_owned_by(const u32 *owners, u32 tid)
{
	u64 slot = PL_SCRATCH_SLOTS;

#pragma unroll
	for (u64 i = 0; i < PL_SCRATCH_SLOTS; i++) {
		/* Only 0 wraps round, so the top bit is set exactly when the two are equal. */
		u64 wrapped = (u64)(owners[i] ^ tid) - 1;

		barrier_var(wrapped);

		u64 is_owner = wrapped >> 63;

		slot -= is_owner * (PL_SCRATCH_SLOTS - i);
	}
	return slot;
}

ROUTINE void *own_slot(u32 *owners, u64 slot_size, u32 tid)
{
	u64 slot = slot_owned_by(owners, tid) % PL_SCRATCH_SLOTS;

	return (char *)owners + PL_CACHE_LINE + slot * slot_size;
}

ROUTINE u64 claim_slot(u32 *owners)
{
	u32 tid = current_tid();

	/* It has left by bpf_throw(), or comes back by a tail call from one of its functions. */
	if (slot_owned_by(owners, tid) < PL_SCRATCH_SLOTS)
		return true;
	for (u32 i = 0; i < PL_SCRATCH_SLOTS; i++)
		if (!__sync_val_compare_and_swap(&owners[i], 0, tid))
			return true;
	return false;
}

ROUTINE void release_slot(u32 *owners)
{
	u64 slot = slot_owned_by(owners, current_tid());

	barrier_var(slot);
	if (slot < PL_SCRATCH_SLOTS)
		owners[slot] = 0;
}
