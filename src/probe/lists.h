/* The names of a probe's list may overlap, as in "read, read*". The body still runs once for each hit. */
#pragma once

#include "probe/env.h"

struct pl_probe;

/* False if an earlier name of @probe's list has taken the place that the formatted text stands for. */
bool pl_list_takes_place(struct pl_probe_env *env, const struct pl_probe *probe, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
bool pl_probes_share_list(const struct pl_probe *left, const struct pl_probe *right);
