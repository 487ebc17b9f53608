/* Adds the probes of the command line, such as uprobe:FILE:FUNCTION, to a run. probe/capture.h makes their events. */
#pragma once

#include "live/bpf/script_set.h"

/* With @spec->follows_calls, it adds both the entries and the returns of its functions. */
bool pl_probe_events_add(struct pl_script_set *set, const struct pl_event_spec *spec,
			 const struct pl_channel_options *options, GError **error);
