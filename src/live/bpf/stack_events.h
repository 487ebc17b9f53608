/*
 * Whole stacks for the kernel's own events. The kernel can copy a stack by itself, but only a fixed amount, and nothing
 * of an interpreter. So where BPF may be used, and can give the same sample, it sends the sample in the kernel's place.
 */
#pragma once

#include "filter/bpf/chain.h"
#include "live/bpf/script_set.h"

/* Whether the tracepoints of @spec are better added to @set, although they have no filter. */
bool pl_stack_events_take_tracepoints(struct pl_script_set *set, const struct pl_event_spec *spec);
/* Whether a sampled @event, whose attr is final, is one for pl_stack_events_add_samples(). */
bool pl_stack_events_take_samples(struct pl_script_set *set, const struct pl_event *event);
/* Adds the program that sends @event's samples, as the last of its @chain. */
bool pl_stack_events_add_samples(struct pl_script_set *set, struct pl_event *event, struct pl_filter_chain *chain,
				 GError **error);
