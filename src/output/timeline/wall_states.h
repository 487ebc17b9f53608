/* Draws what each thread did, with the stacks of its waits and arrows from its wakers, from "record --wall". */
#pragma once

#include "output/timeline/timeline.h"

struct pl_wall_states;

/* Borrows both. NULL, with a note, when @stream's selection would leave holes in a thread's history. */
struct pl_wall_states *pl_wall_states_new(struct pl_timeline *timeline, struct pl_stream *stream);
void pl_wall_states_free(struct pl_wall_states *states);

/* Takes every item. */
void pl_wall_states_feed(struct pl_wall_states *states, const struct pl_item *item);
/* Draws the states that the threads are still in. */
void pl_wall_states_finish(struct pl_wall_states *states);
