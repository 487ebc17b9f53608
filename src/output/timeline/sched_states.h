/*
 * Draws what each thread did, and who woke it, from the scheduler's tracepoints. It needs every switch of every CPU.
 * A stretch that the events do not account for is left blank.
 */
#pragma once

#include "output/timeline/event_styles.h"
#include "output/timeline/timeline.h"

struct pl_sched_states;

/* Borrows both. */
struct pl_sched_states *pl_sched_states_new(struct pl_timeline *timeline, const struct pl_tasks *tasks);
void pl_sched_states_free(struct pl_sched_states *states);

/* A sched_switch, in which @task leaves its CPU. */
void pl_sched_states_switch(struct pl_sched_states *states, const struct pl_task *task, const struct pl_sample *sample,
			    const struct pl_event_style *style);
/* A sched_waking or its like. Returns the number of the arrow that starts at it, or 0. */
u64 pl_sched_states_wake(struct pl_sched_states *states, const struct pl_sample *sample,
			 const struct pl_event_style *style);
void pl_sched_states_loss(struct pl_sched_states *states);
/* Draws the states that the threads are still in. */
void pl_sched_states_finish(struct pl_sched_states *states, u64 time);
