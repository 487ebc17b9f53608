/* Adds up pieces of threads' time by thread, state and stack. The sums are exact to the nanosecond. */
#pragma once

#include "output/wall/history.h"

/* A part of one stay. */
struct pl_piece {
	const struct pl_life *life;
	const struct pl_stay *stay;
	u64 start, end;
	/* On a critical path: the nearest thread that was waiting for it, and that wait. May be NULL. */
	const struct pl_life *waiter;
	const struct pl_stay *wait;
};

/* Its pieces have the same thread and state, and if that is BLOCKED the same reason and kind and name of waker. */
struct pl_share {
	struct pl_piece longest;
	const char *comm;
	u32 stack;
	u64 nanoseconds;
	bool is_idle; /* see output/wall/idle.h */
};

struct pl_tally {
	GPtrArray *shares; /* struct pl_share; complete after pl_tally_finish() */
	u64 nanoseconds;
	u64 uncertain; /* the part of them in stays that have a gap */
	/* Private. */
	GHashTable *known;
	GHashTable *running;
};

void pl_tally_init(struct pl_tally *tally);
void pl_tally_clear(struct pl_tally *tally);

typedef struct pl_tally pl_tally;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_tally, pl_tally_clear)

void pl_tally_add(struct pl_tally *tally, const struct pl_piece *piece);
/* Divides each thread's running time evenly among the samples in its pieces. Without any, that time has stack 0. */
void pl_tally_finish(struct pl_tally *tally);
/* Makes @tally the finished one of all the time that the user has selected. */
void pl_tally_all(struct pl_tally *tally, const struct pl_history *history);

/* Says so if @uncertain nanoseconds may be in the wrong state. */
void pl_note_uncertain_time(struct pl_notes *notes, u64 uncertain);
/* "[running]", "[runnable]", "[blocked: disk]" */
const char *pl_stay_label(const struct pl_stay *stay);
/* Fills @frames with a frame for the share's state, and then its stack. */
void pl_share_frames(const struct pl_history *history, const struct pl_share *share, GArray *frames);
/* "1.5ms". The caller frees it. */
char *pl_duration_text(u64 nanoseconds);
