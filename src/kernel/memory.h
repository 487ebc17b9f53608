/* The kernel makes room for a buffer or a map by killing processes, so probelet asks first whether there is any. */
#pragma once

#include "base/error.h"

/* Whether @bytes more fit in the machine's memory and in that of probelet's cgroup, with some to spare. */
bool pl_memory_fits(u64 bytes);
/* The same as an error, which says that @what needs so much, and ends with @remedy. */
bool pl_memory_check(u64 bytes, const char *what, const char *remedy, GError **error);
