/*
 * The interface of perf's <bpf.h>. Calls are function-like macros, so that a script may still declare a helper
 * pointer of the same name, as scripts of that time do.
 */
#pragma once

#include <uapi/linux/bpf.h>

#ifdef PL_SCRIPT_DECLARES_HELPERS
#define SEC(name) __attribute__((section(name), used))
#define bpf_map_lookup_elem(...) PL_CALL(void *, map_lookup_elem, const void *, const void *)(__VA_ARGS__)
#define bpf_map_update_elem(...) \
	PL_CALL(long, map_update_elem, const void *, const void *, const void *, u64)(__VA_ARGS__)
#define bpf_tail_call(...) PL_CALL(long, tail_call, void *, const void *, u32)(__VA_ARGS__)
#else
#include <bpf/bpf_helpers.h>
#endif

#define PL_CALL(result, helper, ...) ((result(*)(__VA_ARGS__))BPF_FUNC_##helper)

#define probe_read(...) PL_CALL(int, probe_read, void *, u32, const void *)(__VA_ARGS__)
#define probe_read_str(...) PL_CALL(int, probe_read_str, void *, u32, const void *)(__VA_ARGS__)
#define perf_event_output(...) \
	PL_CALL(int, perf_event_output, void *, const void *, u64, const void *, u64)(__VA_ARGS__)

/* The kernel has a struct bpf_map too. */
#ifdef __VMLINUX_H__
#define PL_MAP_TAG pl_legacy_map
#else
#define PL_MAP_TAG bpf_map
#endif

struct PL_MAP_TAG {
	unsigned int type, key_size, value_size, max_entries, map_flags, inner_map_idx, numa_node;
};

/* The second variable only carries the key's and the value's types to the loader. */
#define bpf_map(name, kind, key_type, value_type, entries) \
	struct PL_MAP_TAG SEC("maps") name = {             \
		.type = BPF_MAP_TYPE_##kind,               \
		.key_size = sizeof(key_type),              \
		.value_size = sizeof(value_type),          \
		.max_entries = (entries),                  \
	};                                                 \
	struct ____btf_map_##name {                        \
		__typeof__(key_type) key;                  \
		__typeof__(value_type) value;              \
	} ____btf_map_##name SEC(".maps." #name) = {}

#define pid_map(name, value_type) bpf_map(name, HASH, pid_t, value_type, 64)

#define probe(function, variables) SEC(#function "=" #function " " #variables) function
#define syscall_enter(name) SEC("syscalls:sys_enter_" #name) syscall_enter_##name
#define syscall_exit(name) SEC("syscalls:sys_exit_" #name) syscall_exit_##name

#define license(name)                           \
	char _license[] SEC("license") = #name; \
	int _version SEC("version") = LINUX_VERSION_CODE
