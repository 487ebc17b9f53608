/* The interface of perf's <pid_filter.h>: a set of up to 64 ids. */
#pragma once

#include <bpf.h>

#define pid_filter(name) pid_map(name, bool)

static inline __attribute__((always_inline)) int pid_filter__add(void *set, pid_t pid)
{
	bool present = true;

	return bpf_map_update_elem(set, &pid, &present, BPF_NOEXIST);
}

static inline __attribute__((always_inline)) bool pid_filter__has(void *set, pid_t pid)
{
	return bpf_map_lookup_elem(set, &pid);
}
