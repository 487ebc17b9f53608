/* current_probe(). */
#pragma once

#include "link/linker.h"

/* Adds the code of PL_CALL_PROBE_NAME. Returns false, having added nothing, for a site that cannot tell its name. */
bool pl_probe_name_add(const struct pl_caller *caller, struct pl_asm *code, const struct pl_site *site);
