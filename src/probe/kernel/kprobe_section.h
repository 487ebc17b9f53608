/* Perf's sections on kernel functions: a kprobe with the prologue at each place, and an event for each function. */
#pragma once

#include "probe/kernel/kprobe_places.h"

bool pl_kprobe_resolve_section(const struct pl_kprobe_request *request, struct pl_probe_env *env,
			       struct pl_kernel_functions *functions, const GArray *places, GError **error);
