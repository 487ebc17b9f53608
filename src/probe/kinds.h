/* Finds the kind that a probe belongs to. */
#pragma once

#include "probe/probe.h"

/* NULL, with an error that says what its section is, when probelet has none for it. */
const struct pl_probe_ops *pl_probe_kind(const struct pl_probe *probe, GError **error);
