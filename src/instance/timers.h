/* Decides what a script's TIMER belongs to, from the probes that start and stop it. */
#pragma once

#include "instance/instance.h"

enum pl_timer_scope pl_timer_scope_of(const struct pl_instance *instance, const struct pl_declared *timer);
bool pl_probe_starts_timer(const struct pl_probe *probe, const struct pl_declared *timer);
/* Whether the helper @start is called only at entries of user functions, and @stop only at the returns of those. */
bool pl_probes_enclose_calls(const GPtrArray *probes, u32 start, u32 stop);
