/* Fills the target set of bpf/runtime/tasks.h, and attaches the hooks that follow forks and execs. */
#pragma once

#include "instance/runtime.h"

/* Gives @flags to the tasks that @ids name, and from then on keeps the set up to date. */
bool pl_runtime_mark_tasks(struct pl_runtime *runtime, const pid_t *ids, u32 count, u8 flags, GError **error);
/* Forks and execs that the set may have missed. */
u64 pl_runtime_missed_tasks(const struct pl_runtime *runtime);
