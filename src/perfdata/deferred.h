/*
 * Joins deferred call chains (perf record --call-graph fp,defer) to their samples. Such a sample has a cookie in place
 * of its user stack. The stack follows in a record of its own when the thread next leaves the kernel, which may be much
 * later, and serves all the samples since it entered. Records stay in time order, and memory does not grow with the
 * wait.
 */
#pragma once

#include "stream/source.h"

/* Takes over @source. Returns one whose samples have whole call chains, which is @source if none are deferred. */
struct pl_source *pl_deferred_join(struct pl_source *source, const char *name, struct pl_notes *notes);
