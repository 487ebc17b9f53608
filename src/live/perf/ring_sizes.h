/* Makes a session's perf rings, as large as was asked for, or else as the limit on locked memory allows. */
#pragma once

#include "live/config.h"
#include "live/perf/set.h"

/* Side-band rings go on every CPU that is present, and the others on those of the target, if @samples has events. */
bool pl_make_rings(const struct pl_live_config *config, struct pl_perf_set *samples, struct pl_perf_set *sideband,
		   GError **error);
