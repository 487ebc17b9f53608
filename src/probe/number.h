/* The argument of INTERVAL and of PROFILE. */
#pragma once

#include "object/probe.h"
#include "probe/env.h"

/* The probe's target as a number, an integer PARAM, or a product of those; 0 for anything else. */
u64 pl_probe_number(struct pl_probe_env *env, const struct pl_probe *probe);
