/*
 * The symbols that a JIT compiler leaves in /tmp/perf-PID.map, as lines of "START SIZE NAME" in hex, or in a jitdump
 * file, which it maps to announce it.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "symbols/table.h"

#define PL_JIT_MAP_LIMIT (1 << 30)

/* A descriptor for the map of process @pid, wherever its namespaces put it; -1 when it has none. */
int pl_jit_map_open(pid_t pid);
bool pl_path_is_jitdump(const char *path);
/* The same for the jitdump file that it has mapped as @path. */
int pl_jitdump_open(const char *path, pid_t pid);

/* Of either kind. Where code was replaced, the last entry about an address wins. */
struct pl_symbol_table *pl_jit_map_read(int fd);
struct pl_symbol_table *pl_jit_map_parse(GBytes *text);
/* As the lines of a map. */
void pl_jit_map_put(struct pl_buffer *out, const struct pl_symbol_table *table);
