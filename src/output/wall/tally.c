#include "output/wall/tally.h"

#include "output/print/hints.h"

/* One thread's running time, until it is divided. */
struct running {
	struct pl_piece longest;
	u64 nanoseconds;
	GPtrArray *samples; /* struct pl_running_sample */
};

static u64 length_of(const struct pl_piece *piece)
{
	return piece->end - piece->start;
}

static guint hash_share(const void *key)
{
	const struct pl_share *share = key;

	return (share->longest.life->number * 31 + share->stack) * 31 + share->longest.stay->state;
}

static gboolean same_share(const void *left, const void *right)
{
	const struct pl_share *one = left, *other = right;
	const struct pl_stay *a = one->longest.stay, *b = other->longest.stay;

	if (one->longest.life != other->longest.life || one->comm != other->comm || one->stack != other->stack ||
	    a->state != b->state)
		return false;
	return a->state != PL_THREAD_BLOCKED ||
	       (a->reason == b->reason && a->waker == b->waker && a->waker_comm == b->waker_comm);
}

static void free_running(void *data)
{
	struct running *running = data;

	g_ptr_array_unref(running->samples);
	g_free(running);
}

void pl_tally_init(struct pl_tally *tally)
{
	*tally = (struct pl_tally){
		.shares = g_ptr_array_new_with_free_func(g_free),
		.known = g_hash_table_new(hash_share, same_share),
		.running = g_hash_table_new_full(NULL, NULL, NULL, free_running),
	};
}

void pl_tally_clear(struct pl_tally *tally)
{
	g_clear_pointer(&tally->known, g_hash_table_unref);
	g_clear_pointer(&tally->running, g_hash_table_unref);
	g_clear_pointer(&tally->shares, g_ptr_array_unref);
}

static void add_share(struct pl_tally *tally, const struct pl_piece *piece, const char *comm, u32 stack,
		      u64 nanoseconds)
{
	const struct pl_share wanted = { *piece, comm, .stack = stack };
	struct pl_share *share = g_hash_table_lookup(tally->known, &wanted);

	if (!share) {
		share = g_memdup2(&wanted, sizeof(wanted));
		g_ptr_array_add(tally->shares, share);
		g_hash_table_add(tally->known, share);
	}
	share->nanoseconds += nanoseconds;
	if (length_of(piece) > length_of(&share->longest))
		share->longest = *piece;
}

static u32 first_sample_from(const GArray *samples, u64 time)
{
	u32 low = 0, high = samples->len;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (g_array_index(samples, struct pl_running_sample, middle).time < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_running(struct pl_tally *tally, const struct pl_piece *piece)
{
	void *key = GUINT_TO_POINTER(piece->life->number);
	struct running *running = g_hash_table_lookup(tally->running, key);
	const GArray *samples = piece->life->samples;
	u32 end = first_sample_from(samples, piece->end);

	if (!running) {
		running = g_new0(struct running, 1);
		running->samples = g_ptr_array_new();
		g_hash_table_insert(tally->running, key, running);
	}
	running->nanoseconds += length_of(piece);
	if (length_of(piece) > length_of(&running->longest))
		running->longest = *piece;
	for (u32 i = first_sample_from(samples, piece->start); i < end; i++)
		g_ptr_array_add(running->samples, &g_array_index(samples, struct pl_running_sample, i));
}

void pl_tally_add(struct pl_tally *tally, const struct pl_piece *piece)
{
	const struct pl_stay *stay = piece->stay;

	if (piece->start >= piece->end)
		return;
	tally->nanoseconds += length_of(piece);
	tally->uncertain += stay->has_gap ? length_of(piece) : 0;
	if (stay->state == PL_THREAD_RUNNING)
		add_running(tally, piece);
	else
		add_share(tally, piece, stay->comm, stay->stack, length_of(piece));
}

void pl_tally_all(struct pl_tally *tally, const struct pl_history *history)
{
	pl_tally_init(tally);
	for (u32 i = 0; i < history->lives->len; i++) {
		const struct pl_life *life = history->lives->pdata[i];
		struct pl_life_span part;

		if (!pl_history_select(history, life, &part))
			continue;
		for (u32 j = 0; j < life->stays->len; j++) {
			const struct pl_stay *stay = pl_life_stay(life, j);

			pl_tally_add(tally, &(struct pl_piece){ life, stay, MAX(stay->start, part.start),
								.end = MIN(stay->end, part.end) });
		}
	}
	pl_tally_finish(tally);
}

static void divide_running(void *key, void *value, void *tally)
{
	const struct running *running = value;
	u64 left = running->nanoseconds;

	for (u32 i = 0; i < running->samples->len; i++) {
		const struct pl_running_sample *sample = running->samples->pdata[i];
		u64 part = left / (running->samples->len - i);

		add_share(tally, &running->longest, sample->comm, sample->stack, part);
		left -= part;
	}
	if (left)
		add_share(tally, &running->longest, running->longest.stay->comm, 0, left);
}

void pl_tally_finish(struct pl_tally *tally)
{
	g_hash_table_foreach(tally->running, divide_running, tally);
	g_hash_table_remove_all(tally->running);
}

char *pl_duration_text(u64 nanoseconds)
{
	g_auto(pl_buffer) text = {};

	pl_put_duration(&text, nanoseconds);
	return g_strndup(text.data, text.length);
}

void pl_note_uncertain_time(struct pl_notes *notes, u64 uncertain)
{
	g_autofree char *time = pl_duration_text(uncertain);

	if (uncertain)
		pl_note(notes,
			"%s of this time may be in the wrong state, because events are missing; "
			"if they were lost, record with a larger -m",
			time);
}

#define BLOCKED_LABEL(upper, lower) "[blocked: " #lower "]",

const char *pl_stay_label(const struct pl_stay *stay)
{
	static const char *const blocked[] = { PL_WAIT_REASONS(BLOCKED_LABEL) };

	if (stay->state == PL_THREAD_BLOCKED)
		return blocked[stay->reason];
	return stay->state == PL_THREAD_RUNNING ? "[running]" : "[runnable]";
}

void pl_share_frames(const struct pl_history *history, const struct pl_share *share, GArray *frames)
{
	const struct pl_frame state = { .symbol = pl_stay_label(share->longest.stay), .dso = "[state]" };
	size_t count;
	const struct pl_frame *stack = pl_history_stack(history, share->stack, &count);

	g_array_set_size(frames, 0);
	g_array_append_val(frames, state);
	g_array_append_vals(frames, stack, count);
}
