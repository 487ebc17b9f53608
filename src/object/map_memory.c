#include "object/map_memory.h"

#include <bpf/libbpf.h>

/* The kernel's own part of a hash's element, with its bucket. */
#define HASH_OVERHEAD 64

u64 pl_map_memory(enum bpf_map_type type, u32 key_size, u32 value_size, u32 entries)
{
	u64 value = PL_ROUND_UP((u64)value_size, 8), hashed_key = HASH_OVERHEAD + PL_ROUND_UP((u64)key_size, 8);
	u64 cpus = MAX(libbpf_num_possible_cpus(), 1);

	switch (type) {
	case BPF_MAP_TYPE_PERCPU_ARRAY:
		return entries * value * cpus;
	case BPF_MAP_TYPE_PERCPU_HASH:
	case BPF_MAP_TYPE_LRU_PERCPU_HASH:
		return entries * (hashed_key + value * cpus);
	case BPF_MAP_TYPE_HASH:
	case BPF_MAP_TYPE_LRU_HASH:
		return entries * (hashed_key + value);
	default:
		return entries * value;
	}
}
