/* Perf's names for the events that every kernel numbers alike: hardware, software, cache and raw. */
#pragma once

#include "base/types.h"

bool pl_generic_event_find(const char *name, u32 *type, u64 *config);
