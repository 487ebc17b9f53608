/* Whether a program needs its context to be what its section promises. */
#pragma once

#include <linux/bpf.h>

#include "base/types.h"

/* False only when the context goes nowhere but to helpers that take one. */
bool pl_code_reads_context(const struct bpf_insn *insns, size_t count);
