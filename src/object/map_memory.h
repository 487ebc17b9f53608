/* What a map costs the kernel. */
#pragma once

#include <linux/bpf.h>

#include "base/types.h"

/* In bytes, when it is full. */
u64 pl_map_memory(enum bpf_map_type type, u32 key_size, u32 value_size, u32 entries);
