/* The symbols that a JIT compiler leaves in /tmp/perf-PID.map: lines of "START SIZE NAME", in hex. */
#pragma once

#include <sys/types.h>

#include "symbols/table.h"

#define PL_JIT_MAP_LIMIT (1 << 30)

/* A descriptor for the map of process @pid, wherever its namespaces put it; -1 when it has none. */
int pl_jit_map_open(pid_t pid);
/* Where code was replaced, the last line about an address wins. */
struct pl_symbol_table *pl_jit_map_read(int fd);
