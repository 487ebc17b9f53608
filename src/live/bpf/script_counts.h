/* Reads the counters of a run's scripts when it ends. Both functions append to a GArray of struct pl_statistic. */
#pragma once

#include "live/bpf/programs.h"
#include "live/bpf/script_set.h"

/* For --stats: each site's hits, and the time that they took. */
void pl_count_costs(const struct pl_programs *programs, const struct pl_counters *counters, GArray *statistics);
/* What the scripts' maps, outputs and timers, and the runtime, could not keep. */
void pl_count_drops(const struct pl_script_set *set, GArray *statistics);
/* The calls whose returns the return probes did not see. */
void pl_count_returns(const struct pl_script_set *set, const struct pl_programs *programs, GArray *statistics);
