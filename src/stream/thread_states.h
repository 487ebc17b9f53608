/*
 * Turns the events of "record --wall" into intervals, in each of which one thread is running, runnable or blocked.
 *
 * A thread's intervals come in order, and cover its life in the recording with no gap and no overlap. None is empty.
 * Each is given when it ends, so those of different threads are not in the order of their starts. Memory grows only
 * with the number of threads that are alive.
 */
#pragma once

#include "stream/tasks.h"
#include "wall_events.h"

/* The name of the sampled event that says where running threads are. */
#define PL_WALL_SAMPLES "wall-running"

enum pl_thread_state {
	PL_THREAD_RUNNING,
	PL_THREAD_RUNNABLE, /* it waits for a CPU */
	PL_THREAD_BLOCKED,
	PL_THREAD_STATE_COUNT,
};

struct pl_waker {
	enum pl_waker_kind kind;
	/* The rest is 0 unless the kind is TARGET, OUTSIDER or FORK. */
	s32 pid, tid;
	u32 life;      /* as in struct pl_interval; 0 for a thread that has no intervals */
	char comm[16]; /* untrusted bytes, terminated */
};

struct pl_interval {
	u32 life; /* numbers the threads from 1. Unlike a tid, it is never used again */
	s32 pid, tid;
	const char *comm; /* at the end; untrusted bytes, valid during the callback */
	u64 start, end;
	enum pl_thread_state state;
	enum pl_wait_reason reason; /* when BLOCKED */
	u32 cpu;		    /* when RUNNING; else PL_NO_CPU */
	/*
	 * A wake-up is in the BLOCKED interval that it ends, and in the RUNNABLE one that it starts. A new thread has
	 * only the second. The kind is NONE after a preemption, and where no wake-up was recorded.
	 */
	struct pl_waker waker;
	u32 stack;    /* unless RUNNING: what stack_of() said when the thread left the CPU, or 0 */
	bool has_gap; /* events are missing, so the thread may have been in other states too */
};

struct pl_interval_handler {
	void (*take)(void *data, const struct pl_interval *interval);
	/* May be NULL. Gets each event that has a stack, while the stream can still resolve it. */
	u32 (*stack_of)(void *data, const struct pl_sample *sample);
	void *data;
};

struct pl_thread_states;

/* Whether it is from "record --wall". */
bool pl_catalog_has_wall(const struct pl_catalog *catalog);
bool pl_event_is_wall_samples(const struct pl_event *event);

struct pl_thread_states *pl_thread_states_new(const struct pl_catalog *catalog, struct pl_interval_handler handler);
void pl_thread_states_free(struct pl_thread_states *states);

/* Takes every item of a stream, of any kind. */
void pl_thread_states_take(struct pl_thread_states *states, const struct pl_item *item);
/* Takes every item too. The intervals cannot show what a hold has dropped, since its count says neither when nor where.
 */
void pl_note_dropped_waits(struct pl_notes *notes, const struct pl_item *item);
/* After the last item: gives the intervals that are still open. */
void pl_thread_states_finish(struct pl_thread_states *states);

/* The life of the thread that has @tid now, or 0. */
u32 pl_thread_states_life(const struct pl_thread_states *states, s32 tid);
/* The life of the command's first thread; 0 when the target was no command, or its start is not in the recording. */
u32 pl_thread_states_command(const struct pl_thread_states *states);

/* "running", "disk", "timer" and so on. */
const char *pl_thread_state_name(enum pl_thread_state state);
const char *pl_wait_reason_name(enum pl_wait_reason reason);
const char *pl_waker_kind_name(enum pl_waker_kind kind);
