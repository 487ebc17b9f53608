/*
 * Puts instants and slices on tracks, for any writer. A slice is written when it ends. Of two that overlap without
 * nesting, one gets a track of its own, as viewers require.
 */
#pragma once

#include "output/timeline/writer.h"

/* The most slices that one thread can have open. Past it, the oldest ends as unfinished. Perfetto nests only 255. */
#define PL_TIMELINE_DEPTH 254
/* The argument of a slice whose end was not recorded. */
#define PL_TIMELINE_UNFINISHED ",\"perf_unfinished\":true"
/* The argument of a slice during which events were lost. */
#define PL_TIMELINE_LOST_MEANWHILE ",\"perf_lost_meanwhile\":true"
/* The category whose slices leave the thread's track first. */
#define PL_TIMELINE_SPAN "span"

struct pl_timeline;

static inline void pl_timeline_name_mark(struct pl_timeline_mark *mark, const char *category, const char *name)
{
	mark->category = category;
	mark->name = name;
	mark->name_length = strlen(name);
}

/* Borrows @writer. */
struct pl_timeline *pl_timeline_new(struct pl_timeline_writer *writer);
/* Ends what is still open. */
void pl_timeline_finish(struct pl_timeline *timeline, u64 time);
void pl_timeline_free(struct pl_timeline *timeline);

/* On the track of the mark's thread. */
void pl_timeline_instant(struct pl_timeline *timeline, const struct pl_timeline_mark *mark);
void pl_timeline_open(struct pl_timeline *timeline, const struct pl_timeline_mark *mark);
/* Ends the latest open slice of the same category and name, and adds the arguments to it. False when there is none. */
bool pl_timeline_close(struct pl_timeline *timeline, const struct pl_timeline_mark *mark);
/* Ends a thread's open slices as unfinished: those of @category, or all for NULL. */
void pl_timeline_abandon(struct pl_timeline *timeline, s32 tid, const char *category, u64 time);
/* A sample of a profile. False when the format has no place for one but an instant. */
bool pl_timeline_sample(struct pl_timeline *timeline, const struct pl_item *item);

/* Starts or ends a slice on a track of the mark's process that is no thread's. Those of one @number must nest. */
void pl_timeline_side_edge(struct pl_timeline *timeline, u64 number, bool is_start,
			   const struct pl_timeline_mark *mark);

/* What the mark's thread did from @start to the mark's time. A thread's states must come in order, and not overlap. */
void pl_timeline_state(struct pl_timeline *timeline, u64 start, const struct pl_timeline_mark *mark);
/* On a CPU's track, from @start to the mark's time. */
void pl_timeline_cpu_slice(struct pl_timeline *timeline, u32 cpu, u64 start, const struct pl_timeline_mark *mark);
void pl_timeline_counter(struct pl_timeline *timeline, const struct pl_timeline_mark *mark, s64 value);
/* On the track of the recording as a whole. */
void pl_timeline_global_instant(struct pl_timeline *timeline, const struct pl_timeline_mark *mark);
/* Concerns all tracks. Slices that are open say that events were lost during them. */
void pl_timeline_loss(struct pl_timeline *timeline, u64 count, u32 cpu, u64 time);
