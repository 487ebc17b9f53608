/*
 * The kernel drops a kprobe's hit when another kprobe is running on that CPU, and a return when the probe already
 * follows as many calls as it can. Newer kernels count both in the link. For returns on older ones, a watcher runs at
 * the entry, after the return probe's own handler, and counts the calls whose return address that handler left as it
 * was.
 */
#pragma once

#include "probe/kernel/functions.h"
#include "routines/counters.h"

struct pl_kprobe_misses {
	int info_offset; /* of the count in a link's struct bpf_link_info, or 0 */
	GArray *links;	 /* int: borrowed */
	int watcher;	 /* a program to attach at each entry, before the return probe; or -1 */
	struct pl_counters counters;
	u32 watched; /* the watcher's counter */
};

/* Whether the links of that kind count for themselves. */
bool pl_kprobe_misses_in_link(const struct btf *kernel_btf, bool is_multi);

/* @trampoline is the address that the kernel puts in place of a return address; with 0 there can be no watcher. */
bool pl_kprobe_misses_init(struct pl_kprobe_misses *missed, const struct btf *kernel_btf, bool is_multi, u64 trampoline,
			   GError **error);
void pl_kprobe_misses_clear(struct pl_kprobe_misses *missed);
u64 pl_kprobe_return_trampoline(const struct pl_kernel_functions *functions);

u64 pl_kprobe_misses_count(const struct pl_kprobe_misses *missed);
