/* Decides what a script's TIMER belongs to, from the probes that start and stop it. */
#pragma once

#include "instance/instance.h"

enum pl_timer_scope pl_timer_scope_of(const struct pl_instance *instance, const struct pl_declared *timer);
bool pl_probe_starts_timer(const struct pl_probe *probe, const struct pl_declared *timer);
