/* The code of each function in bpf/runtime/, for generated code to call or to inline. The loaded runtime owns it. */
#pragma once

#include "bpf/asm.h"

struct pl_routines {
#define PL_ROUTINE(name) const struct pl_asm *name;
#include "runtime/routines.def"
#undef PL_ROUTINE
};
