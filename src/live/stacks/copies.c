#include "live/stacks/copies.h"

#include "model/synthesize.h"

/* Threads share these by their ids. Each has room for a probe's copy, and for that of an interrupt of the probe. */
#define THREAD_SLOTS 1024
#define COPIES_IN_SLOT 2

struct copy {
	u64 cookie;
	struct pl_buffer pieces; /* the records before its last */
	bool is_whole;
	struct pl_user_chain chain;
};

struct slot {
	struct copy copies[COPIES_IN_SLOT];
	u32 next;
};

struct pl_copies {
	const struct pl_chain_maker *maker;
	struct slot slots[THREAD_SLOTS];
};

struct pl_copies *pl_copies_new(const struct pl_chain_maker *maker)
{
	struct pl_copies *copies = g_new0(struct pl_copies, 1);

	copies->maker = maker;
	return copies;
}

void pl_copies_free(struct pl_copies *copies)
{
	for (u32 i = 0; i < THREAD_SLOTS * COPIES_IN_SLOT; i++) {
		struct copy *copy = &copies->slots[i / COPIES_IN_SLOT].copies[i % COPIES_IN_SLOT];

		pl_buffer_clear(&copy->pieces);
		pl_user_chain_clear(&copy->chain);
	}
	g_free(copies);
}

static u32 slot_of(u64 cookie)
{
	return (cookie >> 32) % THREAD_SLOTS;
}

static struct copy *get_copy(struct pl_copies *copies, u64 cookie)
{
	struct slot *slot = &copies->slots[slot_of(cookie)];

	for (u32 i = 0; i < COPIES_IN_SLOT; i++)
		if (slot->copies[i].cookie == cookie && !slot->copies[i].is_whole)
			return &slot->copies[i];

	struct copy *copy = &slot->copies[slot->next++ % COPIES_IN_SLOT];

	copy->cookie = cookie;
	copy->pieces.length = 0;
	copy->is_whole = false;
	return copy;
}

static struct pl_stack_piece piece_of(const struct pl_stack_piece_record *record)
{
	return (struct pl_stack_piece){ record->address, record->size, (const u8 *)(record + 1) + record->state_size };
}

void pl_copies_take_piece(struct pl_copies *copies, const struct pl_stack_piece_record *record)
{
	struct copy *copy = get_copy(copies, record->cookie);

	if (!record->state_size) {
		pl_put(&copy->pieces, record, record->start.header.fields.size);
		return;
	}

	const struct pl_user_state *state = (const void *)(record + 1);
	struct pl_stack_piece pieces[PL_MAX_STACK_PIECES];
	struct pl_unwinder unwinder;
	size_t count = 0;

	pl_record_for_each(earlier, &copy->pieces)
		if (count < PL_MAX_STACK_PIECES - 1)
			pieces[count++] = piece_of((const void *)earlier);
	pieces[count++] = piece_of(record);
	unwinder.pieces = pieces;
	unwinder.piece_count = count;
	pl_unwind_start_from_context(&unwinder, state->registers);
	pl_user_chain_make(&copy->chain, copies->maker, &record->origin, state, &unwinder);
	copy->is_whole = true;
	pl_buffer_clear(&copy->pieces);
}

const struct pl_user_chain *pl_copies_find(const struct pl_copies *copies, u64 cookie)
{
	const struct slot *slot = &copies->slots[slot_of(cookie)];

	for (u32 i = 0; i < COPIES_IN_SLOT; i++)
		if (slot->copies[i].cookie == cookie && slot->copies[i].is_whole)
			return &slot->copies[i].chain;
	return NULL;
}
