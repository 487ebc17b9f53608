/* The symbols that a JIT compiler leaves in /tmp/perf-PID.map: lines of "START SIZE NAME", in hex. */
#pragma once

#include <sys/types.h>

#include "symbols/table.h"

/* NULL when the process has no such file. Where code was replaced, the last line about an address wins. */
struct pl_symbol_table *pl_jit_symbols_load(pid_t pid);
