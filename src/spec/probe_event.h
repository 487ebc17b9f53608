/* The events that name a probe: uprobe:FILE:PLACE, uretprobe:, usdt:FILE:PROVIDER:NAME, kprobe:FUNCTION, kretprobe:. */
#pragma once

#include "spec/event.h"
#include "spec/scan.h"

/* Whether @text starts with one of those five words and a colon. */
bool pl_is_probe_event(const char *text);
/* For such a text: fills in @spec, with its terms, and leaves the cursor after them. */
bool pl_probe_event_parse(struct pl_scan *scanner, struct pl_event_spec *spec);
