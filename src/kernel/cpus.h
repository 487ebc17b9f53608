/* Sets of CPUs. A set is a GArray of int, rising and without repeats; it may have gaps. */
#pragma once

#include "base/error.h"

#define PL_MAX_CPUS 8192

/* From a list such as "0,2-5". */
GArray *pl_cpus_parse(const char *text, GError **error);

/* Those that may ever exist: per-CPU maps have a value for each. */
GArray *pl_cpus_possible(GError **error);
/* How many those are, or a negative errno. Unlike libbpf_num_possible_cpus(), it needs no mount at /sys. */
int pl_cpus_possible_count(void);
/* The length of an array that BPF indexes by CPU: a power of two, so that a mask proves any index right. */
bool pl_cpus_slot_count(u32 *count, GError **error);
/* Those that are plugged in, online or not. */
GArray *pl_cpus_present(GError **error);
GArray *pl_cpus_online(GError **error);

/* A NULL set holds every CPU. */
bool pl_cpus_has(const GArray *cpus, int cpu);

/* The highest number plus one: the length of an array indexed by CPU. */
static inline int pl_cpus_limit(const GArray *cpus)
{
	return g_array_index(cpus, int, cpus->len - 1) + 1;
}
