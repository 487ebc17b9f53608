/* A target that was running before probelet: which tasks it means at this moment, and whether it has ended. */
#pragma once

#include "base/error.h"
#include "live/config.h"

/* Fails for a process, thread or CPU that does not exist. */
bool pl_target_check(const struct pl_target *target, GError **error);

/* Lists of pid_t. Threads alone mean the processes that they belong to, and a command means nothing yet. */
GArray *pl_target_processes(const struct pl_target *target);
GArray *pl_target_all_threads(const struct pl_target *target);

/* Whether all that -p or -t named have exited. *@gone starts as 0, and saves looking at the same ones again. */
bool pl_target_has_ended(const struct pl_target *target, guint *gone);
