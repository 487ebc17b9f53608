/*
 * Reads a map while the probes run, on a kernel that preempts. A system call that reads a map shuts its CPU's tracing
 * programs out, also for as long as it is preempted. An iterator program does not.
 */
#pragma once

#include "object/script.h"

/*
 * Returns a link that pl_map_iterator_read() takes, or -1 where the kernel cannot iterate over @map. A value takes
 * @stride bytes, with those of all CPUs.
 */
int pl_map_iterator_open(const struct pl_map *map, size_t stride, const struct btf *kernel_btf);
/* Fills the two arrays, which have room for all of the map's entries. Returns the count of rows, or -1 with errno set.
 */
s64 pl_map_iterator_read(int link, const struct pl_map *map, size_t stride, u8 *keys, u8 *values);
