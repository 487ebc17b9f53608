/* Says which of a run's options have nothing to act on. None is an error, so that a command line keeps working. */
#pragma once

#include "live/bpf/script_set.h"
#include "live/perf/set.h"

/* Once all events have been added. */
void pl_note_unused_options(const struct pl_live_config *config, const struct pl_script_set *scripts,
			    const struct pl_perf_set *samples, struct pl_notes *notes);
