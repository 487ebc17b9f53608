/* Fits the runtime (instance/runtime.h) to a run: its target, the size of its rings, and what its sites need. */
#pragma once

#include "live/bpf/programs.h"
#include "live/bpf/script_set.h"

/* Before @script is compiled: starts to create the rings, if it is text that looks as if it will need them. */
void pl_runtime_begin_rings(struct pl_script_set *set, const char *script);
/* Once @programs lists the sites of @set. The set's codegen gets the loaded runtime. */
bool pl_runtime_set_up(const struct pl_script_set *set, const struct pl_programs *programs, GError **error);
