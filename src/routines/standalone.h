/* The code of each function in bpf/standalone.bpf.c. Unlike the runtime's routines, these need nothing loaded. */
#pragma once

#include "bpf/asm.h"

struct pl_standalone {
	struct pl_script *script; /* owns the code */
#define PL_ROUTINE(name) const struct pl_asm *name;
#include "runtime/standalone.def"
#undef PL_ROUTINE
};

bool pl_standalone_open(struct pl_standalone *standalone, GError **error);
/* Also for one that is all zeroes. */
void pl_standalone_clear(struct pl_standalone *standalone);

typedef struct pl_standalone pl_standalone;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_standalone, pl_standalone_clear)
