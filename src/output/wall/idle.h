/*
 * Finds the waits of idle pools, which would otherwise be most of a profile. A pool is three or more threads that each
 * spend nine tenths of their time blocked on one and the same stack, and not for a disk, a child or a sleep. A thread
 * whose own waits are on the command's critical path is never part of one, and neither is the command's first.
 */
#pragma once

#include "output/wall/tally.h"

/* Sets is_idle in the shares of a finished @tally, and returns the number of threads that have such a share. */
u32 pl_mark_idle_shares(struct pl_tally *tally, const struct pl_history *history);
