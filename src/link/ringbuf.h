/*
 * Generates what stands in for the helpers that send to a perf event array or a ring buffer. Their records go through
 * probelet's rings instead, where they get a time and a task, and where a failure is counted.
 */
#pragma once

#include "link/linker.h"

/* (size, map, flags, data): bpf_perf_event_output(), with its last argument in place of the context */
const struct pl_asm *pl_output_to_array(const struct pl_caller *caller);
/* As bpf_ringbuf_output() */
const struct pl_asm *pl_output_to_ring(const struct pl_caller *caller);
/* (const struct pl_outbox_record *) */
const struct pl_asm *pl_output_from_outbox(const struct pl_caller *caller);
