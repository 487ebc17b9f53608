/* The "maps" section of perf's scripts, which libbpf refuses. */
#pragma once

#include "object/script.h"

/* Creates those maps, points the code at them, and hides the section from libbpf. */
bool pl_legacy_maps_create(struct pl_script *script, GError **error);
