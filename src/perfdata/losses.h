/*
 * Since Linux 6.0, perf ends a recording with each event's total of lost samples. The kernel has already told of most
 * of those in LOST records, so only the rest is to be counted.
 */
#pragma once

#include "model/synthesize.h"

/* Starts zeroed. */
struct pl_losses {
	u64 told;
	u64 total;
	struct pl_buffer rest;
};

/* Takes a LOST or LOST_SAMPLES record. Returns whether it is such a total, which is to be left out. */
bool pl_losses_take(struct pl_losses *losses, const struct pl_catalog *catalog, const struct perf_event_header *record);
/* Once, at the end: a record of the losses that none told of, or NULL. */
const struct perf_event_header *pl_losses_rest(struct pl_losses *losses, const struct pl_catalog *catalog, u64 time);
