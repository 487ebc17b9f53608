/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Stands in for parts of bpf_perf_event_output() and of the ring buffer's helpers. src/link/outbox.c has the rest.
 *
 * An outbox's records lie end to end, and leave in that order, which is that of the kernel's ring buffer. What adds to
 * it must take no stack, and few of r6 to r9, so that it can be inlined in a script that has none to spare.
 */
#pragma once

/* The slot of a perf event array that a call's @flags name. */
ROUTINE u64 slot_of_flags(u64 flags)
{
	u64 slot = flags & BPF_F_INDEX_MASK;

	return slot == BPF_F_CURRENT_CPU ? bpf_get_smp_processor_id() : slot;
}

/* NULL past @room. */
static __always_inline struct pl_outbox_record *record_at(struct pl_outbox *box, u64 offset, u64 room)
{
	barrier_var(offset);
	if (offset > room)
		return NULL;
	/* The mask shows the verifier that the record is aligned. */
	return (void *)((char *)(box + 1) + (offset & ~7ULL));
}

static __always_inline u32 span_of(u32 data_size)
{
	return sizeof(struct pl_outbox_record) + ((data_size + 7) & ~7);
}

/* As lose(). */
static __always_inline void lose_without_stack(struct pl_outbox *box)
{
	box->spare[0] = bpf_get_smp_processor_id();
	if (box->spare[0] >= config.ring_count)
		box->spare[0] = 0;

	struct pl_ring_control *ring = bpf_map_lookup_elem(&rings, box->spare);

	if (ring)
		__sync_fetch_and_add(&ring->lost, 1);
}

/*
 * Adds a copy of @data as a submitted record, or with NULL an open one of zeroes. The high half of @size is the slot.
 * Returns the record's data, or NULL for a lost one.
 */
ROUTINE void *add_to_outbox(struct pl_outbox *box, u64 map, u64 size, const void *data, u64 limits)
{
	struct pl_outbox_record *record = record_at(box, box->top, PL_OUTBOX_ROOM(limits));

	if (!record || box->count >= PL_OUTBOX_MOST(limits)) {
		lose_without_stack(box);
		return NULL;
	}
	record->map = map;
	record->size = size;
	record->slot = size >> 32;
	size = (u32)size;
	barrier_var(size);
	if (size > PL_OUTBOX_LARGEST(limits)) {
		lose_without_stack(box);
		return NULL;
	}
	record->state = data ? PL_OUTBOX_SUBMITTED : PL_OUTBOX_OPEN;
	box->top += span_of(size);
	box->count++;
	/* A read from NULL clears its destination. */
	bpf_probe_read_kernel(record + 1, size, data);
	return record + 1;
}

/* Visits each record behind the first, and at the end frees what lies behind the last open one. */
static __always_inline struct pl_outbox_record *overtake(struct pl_outbox *box, u64 room)
{
	struct pl_outbox_record *record = box->overtaker < box->top ? record_at(box, box->overtaker, room) : NULL;

	if (!record) {
		box->top = box->open_end;
		box->overtaker = 0;
		return NULL;
	}
	box->overtaker += span_of(record->size);
	if (record->state == PL_OUTBOX_OPEN)
		box->open_end = box->overtaker;
	return record;
}

/*
 * Gives the next record, or NULL. The caller sends one that is submitted, and marks it as discarded. Its memory lasts
 * until another is added. An open one holds up those behind it, until the hit @is_over or they have used up the room.
 */
ROUTINE struct pl_outbox_record *take_from_outbox(struct pl_outbox *box, u64 room, u64 is_over)
{
	struct pl_outbox_record *record = box->count ? record_at(box, box->head, room) : NULL;

	if (!record)
		return NULL;

	u32 end = box->head + span_of(record->size);

	if (is_over || record->state != PL_OUTBOX_OPEN) {
		box->head = end;
		if (end == box->top)
			box->count = box->head = box->top = 0;
		return record;
	}
	if (box->top <= room)
		return NULL;
	if (!box->overtaker)
		box->overtaker = box->open_end = end;
	return overtake(box, room);
}

/* The kernel's dynptr starts with the address of its memory, which BPF code can read only through a helper. */
ROUTINE void close_dynptr(struct pl_outbox *box, u64 *dynptr, u64 state, u64 room)
{
	box->spare[1] = state;
	bpf_probe_read_kernel(box->spare, sizeof(u64), dynptr);
	/* To the verifier it is then no dynptr any more, and can become a new one. */
	dynptr[0] = dynptr[1] = 0;

	u64 data = box->spare[0];

	/* Through memory, an address becomes a number. */
	box->spare[0] = (u64)(box + 1);

	struct pl_outbox_record *record = record_at(box, data - sizeof(*record) - READ_ONCE(box->spare[0]), room);

	if (record)
		record->state = READ_ONCE(box->spare[1]);
}
