/*
 * The critical path of a stretch of one thread's life. It starts at the end and goes back in time. Where a target woke
 * or created the thread, it goes on in that target. So at each moment it is in the one thread that the end waited for.
 */
#pragma once

#include "output/wall/tally.h"

/*
 * The stretches to explain, as struct pl_life_span, the longest first: the slowest of the history's spans if it has a
 * span name, or else the life of the command or of the selected thread. Fails when there are none.
 */
GArray *pl_critical_path_goals(const struct pl_history *history, GError **error);

/* Adds the pieces of @goal's path. They cover it exactly, as far back as its thread has stays. */
void pl_critical_path_add(struct pl_tally *tally, const struct pl_history *history, const struct pl_life_span *goal);
/* Makes @tally the finished one of all the paths of @goals. */
void pl_critical_path_tally(struct pl_tally *tally, const struct pl_history *history, const GArray *goals);
