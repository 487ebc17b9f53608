/* Finds the kind that a probe belongs to. */
#pragma once

#include "probe/probe.h"

/* Lets that kind add the probe's sites. When there is none, the error says what the probe's section is. */
bool pl_probe_resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error);
