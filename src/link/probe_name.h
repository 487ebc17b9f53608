/* current_probe(). */
#pragma once

#include "link/linker.h"

/* Adds the code of PL_CALL_PROBE_NAME. @context is the stack slot that has the program's. */
void pl_probe_name_add(const struct pl_caller *caller, struct pl_asm *code, const struct pl_site *site, s16 context);
