/* What user probes need to know of the targets: which processes they are, and what programs those run. */
#pragma once

#include "probe/env.h"
#include "symbols/program.h"

/* pid_t: the processes that are targets now. The command is among them once it has been forked. */
GArray *pl_user_target_processes(const struct pl_probe_env *env, bool roots_only);
/* Their files, which are read once. With -a, there are none, and all count as missing. */
const struct pl_program_files *pl_user_target_files(struct pl_probe_env *env);

/* Whether a probe can be kept to those processes without missing a target's hit. */
bool pl_user_can_confine(struct pl_probe_env *env, bool with_multi_links);
