/* Hits that never reached a probe's body. They are lost events, like those that found a ring full. */
#pragma once

#include "live/bpf/programs.h"

/* The kernel's counts start when a program is attached, but what it misses before the run starts is no loss. */
struct pl_missed_hits {
	const struct pl_programs *programs;
	const struct pl_codegen *codegen;
	struct pl_misses *before_start; /* for each program */
};

void pl_missed_hits_start(struct pl_missed_hits *missed, const struct pl_programs *programs,
			  const struct pl_codegen *codegen);
void pl_missed_hits_clear(struct pl_missed_hits *missed);
/* Appends what has been missed since the start to @statistics, by program and cause. Returns the sum. */
u64 pl_missed_hits_count(const struct pl_missed_hits *missed, GArray *statistics);
