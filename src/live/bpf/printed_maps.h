/* Decides which of a script's maps a run prints. */
#pragma once

#include "live/bpf/script_set.h"

/* Once the instance is declared, and its terms are applied: adds to @set->dumps. */
bool pl_printed_maps_add(struct pl_script_set *set, struct pl_instance *instance, GError **error);
