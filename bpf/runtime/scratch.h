/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Tasks on one CPU can preempt each other inside a user probe, so each takes a slot of the probe's scratch memory. */
#pragma once

/* PL_SCRATCH_SLOTS when it has none. Without branches, which the verifier would follow one by one. */
static __always_inline u64 slot_owned_by(const u32 *owners, u32 tid)
{
	u64 slot = PL_SCRATCH_SLOTS;

#pragma unroll
	for (u64 i = 0; i < PL_SCRATCH_SLOTS; i++) {
		u64 same = (u64)(owners[i] ^ tid) - 1;

		barrier_var(same);
		slot -= (same >> 63) * (PL_SCRATCH_SLOTS - i);
	}
	return slot;
}

ROUTINE u64 own_slot(const u32 *owners)
{
	return slot_owned_by(owners, current_tid());
}

ROUTINE u64 claim_slot(u32 *owners)
{
	u32 tid = current_tid();

	/* A tail call leaves its slot claimed. */
	if (slot_owned_by(owners, tid) < PL_SCRATCH_SLOTS)
		return true;
	for (u32 i = 0; i < PL_SCRATCH_SLOTS; i++)
		if (!__sync_val_compare_and_swap(&owners[i], 0, tid))
			return true;
	return false;
}

ROUTINE void release_slot(u32 *owners)
{
	owners[slot_owned_by(owners, current_tid()) % PL_SCRATCH_SLOTS] = 0;
}
