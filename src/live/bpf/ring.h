/* One of the shared rings that BPF programs write (bpf/runtime/ring.h), as a feed. */
#pragma once

#include "instance/channel.h"
#include "live/feed.h"

struct pl_script_ring {
	struct pl_feed feed;
	const struct pl_codegen *codegen;
	struct pl_ring_control *control;
	u8 *data;
	u32 mask;
	u32 cpu;
	u32 position, end; /* of what is left of this round */
	u32 released;
	u64 lost, lost_reported;
	u64 pending_loss; /* what the last peek gave a record of */
	u64 last_time;
	u64 horizon, earlier_horizon; /* what the last two polls answered: see struct pl_feed */
	/* Where a preempted writer's record is still half written, at @end: the last poll that went on without it. */
	u64 passed_over;
	bool is_abandoned;	      /* the run ended on such a record */
	struct pl_buffer synthesized; /* a loss or a line of print(), until the next peek */
};

struct pl_ring_memory {
	void *start;
	size_t size;
};

/* A ring for each CPU, and then the spare ones. */
struct pl_script_rings {
	struct pl_ring_memory own, spare;
	struct pl_script_ring *rings;
	u32 count;
};

bool pl_script_rings_map(struct pl_script_rings *rings, const struct pl_codegen *codegen, GError **error);
void pl_script_rings_clear(struct pl_script_rings *rings);

/* Appends a sample with no task's name and no stack, up to its raw record of @raw_size zeroes, which it returns. */
u8 *pl_put_own_sample(struct pl_buffer *out, u64 id, u64 ids, u64 time, u32 cpu, u32 raw_size);
/* The raw record of such a sample. */
u8 *pl_own_sample_raw(const struct perf_event_header *sample);
