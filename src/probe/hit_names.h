/* Keeps the events of perf's sections apart: each name belongs to one section of a run. */
#pragma once

#include "probe/probe.h"
#include "spec/section.h"

/*
 * Takes names for the @count events of @section, and gives the first one's ordinal for pl_prologue_describe().
 * As in perf, a name that is taken is an error without "force=yes".
 */
bool pl_hit_names_take(struct pl_probe_env *env, const struct pl_section *section, u32 count, u32 *first,
		       GError **error);
