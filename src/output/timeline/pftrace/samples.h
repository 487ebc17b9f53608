/* Writes the samples of a profile as Perfetto's own, from which its UI makes flame graphs. Each event is a sequence. */
#pragma once

#include "output/timeline/pftrace/packets.h"
#include "stream/stream.h"

struct pl_pftrace_samples;

/* Borrows both. */
struct pl_pftrace_samples *pl_pftrace_samples_new(struct pl_packets *packets, struct pl_stacks *stacks);
void pl_pftrace_samples_free(struct pl_pftrace_samples *samples);
void pl_pftrace_samples_write(struct pl_pftrace_samples *samples, const struct pl_sample *sample);
