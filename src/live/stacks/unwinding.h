/*
 * The step of a live run that turns copies of user stacks into call chains. All records pass through it in order of
 * time, so it unwinds each stack with the mappings of its moment. What comes out is as the catalog describes it.
 */
#pragma once

#include "base/buffer.h"
#include "live/bpf/script_set.h"
#include "live/merge.h"

struct pl_unwinding;

/* Once the catalog is complete, and the scripts are loaded. */
struct pl_unwinding *pl_unwinding_new(const struct pl_script_set *scripts, struct pl_notes *notes, GError **error);
void pl_unwinding_free(struct pl_unwinding *unwinding);

/* In place of pl_merge_next(). */
const struct perf_event_header *pl_unwinding_next(struct pl_unwinding *unwinding, struct pl_merge *merge);
/* The same step for the @rows of maps that were read outside the merge. */
void pl_unwinding_settle_maps(struct pl_unwinding *unwinding, const struct pl_buffer *rows, struct pl_buffer *out);
/* Appends struct pl_statistic. */
void pl_unwinding_count(const struct pl_unwinding *unwinding, GArray *statistics);
