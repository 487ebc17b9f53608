/* Whether a program needs its context to be what its section promises. */
#pragma once

#include <linux/bpf.h>

#include "base/types.h"

/* False only when the context goes nowhere but to helpers that take one. */
bool pl_code_reads_context(const struct bpf_insn *insns, size_t count);

#define PL_UNKNOWN_OFFSET (-1)

/* The same, and gives the @offset in the context of the first read, or PL_UNKNOWN_OFFSET. */
bool pl_code_find_context_read(const struct bpf_insn *insns, size_t count, int *offset);

/* Of a macro's probe: a bit for each argument that it may read. */
u32 pl_code_used_arguments(const struct bpf_insn *insns, size_t count);
