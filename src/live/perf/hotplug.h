/*
 * Follows CPUs that come and go. The kernel ends a CPU-wide event for good when its CPU goes offline, so such events
 * are opened again when it is back, and the gap is noted.
 */
#pragma once

#include "live/perf/set.h"

struct pl_hotplug;

/* Unless the sets' events are @cpu_wide they outlast a CPU's absence, and only a CPU without a ring matters. */
struct pl_hotplug *pl_hotplug_new(struct pl_perf_set *samples, struct pl_perf_set *sideband, bool cpu_wide);
void pl_hotplug_free(struct pl_hotplug *hotplug);

/* Call between rounds. It looks a few times a second at most. */
void pl_hotplug_check(struct pl_hotplug *hotplug, u64 now);
/* Call before the events are disabled. */
void pl_hotplug_check_last(struct pl_hotplug *hotplug);
