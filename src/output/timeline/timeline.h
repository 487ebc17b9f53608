/*
 * Writes Trace Event JSON: named tracks, and the instants, slices and counters on them. A slice is written when it
 * ends. Of two that overlap without nesting, one gets a track of its own, as viewers require.
 */
#pragma once

#include "base/buffer.h"
#include "stream/tasks.h"

/* The most slices that one thread can have open. Past it, the oldest ends as unfinished. */
#define PL_TIMELINE_DEPTH 256
/* The argument of a slice whose end was not recorded. */
#define PL_TIMELINE_UNFINISHED ",\"perf_unfinished\":true"
/* The argument of a slice during which events were lost. */
#define PL_TIMELINE_LOST_MEANWHILE ",\"perf_lost_meanwhile\":true"
/* The category whose slices leave the thread's track first. */
#define PL_TIMELINE_SPAN "span"

struct pl_timeline;

/* Something that happened at one moment. */
struct pl_timeline_mark {
	const struct pl_task *task;
	const char *category; /* a constant */
	const char *name;     /* untrusted bytes */
	size_t name_length;
	u64 time;
	const struct pl_buffer *arguments; /* the members of a JSON object, each after a comma */
};

/* Borrows both, and writes the start of a JSON list. */
struct pl_timeline *pl_timeline_new(struct pl_buffer *out, const struct pl_tasks *tasks);
/* Ends what is still open, and the list. */
void pl_timeline_finish(struct pl_timeline *timeline, u64 time);
void pl_timeline_free(struct pl_timeline *timeline);

/* On the track of the mark's thread. */
void pl_timeline_instant(struct pl_timeline *timeline, const struct pl_timeline_mark *mark);
void pl_timeline_open(struct pl_timeline *timeline, const struct pl_timeline_mark *mark);
/* Ends the latest open slice of the same category and name, and adds the arguments to it. False when there is none. */
bool pl_timeline_close(struct pl_timeline *timeline, const struct pl_timeline_mark *mark);
/* Ends a thread's open slices as unfinished: those of @category, or all for NULL. */
void pl_timeline_abandon(struct pl_timeline *timeline, s32 tid, const char *category, u64 time);

/* Starts or ends a slice on a track of the mark's process that is no thread's. Those of one @number must nest. */
void pl_timeline_side_edge(struct pl_timeline *timeline, u64 number, bool is_start,
			   const struct pl_timeline_mark *mark);

/* On a CPU's track, from @start to the mark's time. */
void pl_timeline_cpu_slice(struct pl_timeline *timeline, u32 cpu, u64 start, const struct pl_timeline_mark *mark);
/* The counter's value is the mark's one argument. */
void pl_timeline_counter(struct pl_timeline *timeline, const struct pl_timeline_mark *mark);
/* A line across all tracks. Slices that are open say that events were lost during them. */
void pl_timeline_loss(struct pl_timeline *timeline, u64 count, u32 cpu, u64 time);
