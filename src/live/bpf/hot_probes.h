/*
 * Notes each user probe that takes half of its target's time, once.
 *
 * A hit costs its trap, which is measured once some probe has had many hits, and its program, which is timed now and
 * then (bpf/runtime/pace.h). That is compared with the usual time from one hit to the next on the same CPU. So neither
 * the number of threads nor a wait for the CPU changes the answer.
 */
#pragma once

#include "live/bpf/programs.h"

struct pl_hot_probes;

/* When the run starts. Both arguments are borrowed. */
struct pl_hot_probes *pl_hot_probes_new(const struct pl_programs *programs, const struct pl_counters *counters);
/* Takes NULL too. */
void pl_hot_probes_free(struct pl_hot_probes *hot);
/* Call it a few times a second. Only the last call, when the run has ended, may wait. */
void pl_hot_probes_look(struct pl_hot_probes *hot, bool is_last);
