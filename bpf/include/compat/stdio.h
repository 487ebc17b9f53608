/* The interface of perf's <stdio.h>: a channel that needs no event term, and puts(). */
#pragma once

#include <bpf.h>

struct PL_MAP_TAG SEC("maps") __bpf_stdout__ = {
	.type = BPF_MAP_TYPE_PERF_EVENT_ARRAY,
	.key_size = sizeof(int),
	.value_size = sizeof(u32),
	.max_entries = __NR_CPUS__,
};

/* Sends all of a string literal. The program's context must be called args. */
#define puts(literal)                                                                                  \
	({                                                                                             \
		char pl_text[] = literal;                                                              \
		perf_event_output(args, &__bpf_stdout__, BPF_F_CURRENT_CPU, pl_text, sizeof(pl_text)); \
	})
