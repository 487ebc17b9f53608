/* A target that was running before probelet: which tasks it means at this moment, and whether it has ended. */
#pragma once

#include "base/error.h"
#include "live/config.h"

/* Fails for a process, thread or CPU that does not exist. */
bool pl_target_check(const struct pl_target *target, GError **error);

/* Lists of pid_t. Threads alone mean the processes that they belong to, and a command means nothing yet. */
GArray *pl_target_processes(const struct pl_target *target);
GArray *pl_target_all_threads(const struct pl_target *target);

/* Remembers when the tasks that -p or -t named were started, since their ids may be used again. Borrows @target. */
struct pl_target_watch *pl_target_watch_new(const struct pl_target *target);
void pl_target_watch_free(struct pl_target_watch *watch);
/* Fails if one of the ids has passed to another task, which the set-up may then have taken for the target. */
bool pl_target_check_same(const struct pl_target_watch *watch, GError **error);
/* Whether all have exited. *@gone starts as 0, and saves looking at the same ones again. */
bool pl_target_has_ended(const struct pl_target_watch *watch, guint *gone);
