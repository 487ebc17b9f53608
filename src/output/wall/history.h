/*
 * All that the threads of a "record --wall" did, in memory: each one's intervals, samples and spans, with resolved
 * stacks. The critical path needs that, because it runs backwards.
 */
#pragma once

#include "base/buffer.h"
#include "stream/stream.h"
#include "stream/thread_states.h"

/* A struct pl_interval in less room. Equal names are the same pointer. */
struct pl_stay {
	u64 start, end;
	const char *comm, *waker_comm;
	u32 stack;
	u32 waker_life;
	s32 waker_tid;
	enum pl_thread_state state : 8;
	enum pl_wait_reason reason : 8;
	enum pl_waker_kind waker : 8;
	bool has_gap;
};

struct pl_running_sample {
	u64 time;
	const char *comm;
	u32 stack;
};

struct pl_life {
	u32 number;
	s32 pid, tid;
	GArray *stays;			/* struct pl_stay, each starting where the one before ends */
	GArray *samples;		/* struct pl_running_sample, in order */
	GArray *open_spans;		/* u64: their starts */
	u64 quit_at;			/* when it ended its process, or 0 */
	const struct pl_life *ended_by; /* another thread that did so while this one lived, or NULL */
};

struct pl_life_span {
	const struct pl_life *life;
	u64 start, end;
};

struct pl_history {
	struct pl_stream *stream;
	struct pl_scope scope; /* what the user has selected. The history itself has everything */
	GPtrArray *lives;      /* struct pl_life, by number. One may have no stays */
	u32 command;	       /* the number of its first thread, or 0 */
	bool skips_stacks;     /* set it before the first item, and every stack is 0 */
	const char *span_name;
	GArray *spans;		/* struct pl_life_span: those of that name that have ended */
	GHashTable *span_names; /* all that were seen */
	GPtrArray *stacks;	/* by number; read them with pl_history_stack() */
	/* Private. */
	struct pl_thread_states *states;
	GHashTable *quitters; /* by pid, the struct pl_life that has last ended such a process */
	GStringChunk *names;
	GHashTable *stack_numbers;
	struct pl_buffer new_stack;
	bool (*keep)(void *data, const struct pl_item *item);
	void *keep_data;
};

/* Whether the stream is from "record --wall", and selects by nothing but times and threads. */
bool pl_stream_has_wall_time(const struct pl_stream *stream);
/* Whether its samples belong to a history, and are not events in their own right. */
bool pl_event_makes_history(const struct pl_event *event);

/* While it exists, the stream lets all that it needs through. @span_name may be NULL. */
struct pl_history *pl_history_new(struct pl_stream *stream, const char *span_name);
void pl_history_free(struct pl_history *history);
/* Takes every item of the stream. */
void pl_history_take(struct pl_history *history, const struct pl_item *item);
void pl_history_finish(struct pl_history *history);

/* Innermost first. Stack 0 has no frames. */
const struct pl_frame *pl_history_stack(const struct pl_history *history, u32 stack, size_t *count);

static inline const struct pl_stay *pl_life_stay(const struct pl_life *life, u32 index)
{
	return &g_array_index(life->stays, struct pl_stay, index);
}

/* The last stay that starts before @time, or NULL. */
const struct pl_stay *pl_life_stay_before(const struct pl_life *life, u64 time);
/* The part of a life that the user has selected. False when there is none. */
bool pl_history_select(const struct pl_history *history, const struct pl_life *life, struct pl_life_span *part);
