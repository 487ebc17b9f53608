/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Samples how often a user probe is hit, and how long its program runs. src/live/bpf/hot_probes.h judges that. */
#pragma once

static __always_inline struct pl_pace_sample *latest_sample(struct pl_pace *pace)
{
	return &pace->samples[pace->hits / PL_PACE_BATCH % PL_PACE_SAMPLES];
}

/* A task that is preempted here spoils at most one sample, so nothing is atomic. */
ROUTINE void begin_paced_hit(struct pl_pace *pace, void *context)
{
	pace->is_timing = false;
	if (++pace->hits % PL_PACE_BATCH)
		return;

	struct pl_pace_sample *sample = latest_sample(pace);
	u64 now = bpf_ktime_get_ns();

	sample->cookie = bpf_get_attach_cookie(context);
	sample->batch_ns = now - pace->sampled_at;
	sample->program_ns = 0;
	pace->sampled_at = now;
	pace->is_timing = true;
}

ROUTINE void end_paced_hit(struct pl_pace *pace)
{
	if (!pace->is_timing)
		return;
	pace->is_timing = false;
	latest_sample(pace)->program_ns = bpf_ktime_get_ns() - pace->sampled_at;
}
