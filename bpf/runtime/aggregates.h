/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The arithmetic of histograms, statistics and timers. CPUs share the values, so every update is atomic. */
#pragma once

#define RAISE_ATTEMPTS 64

/* Without branches, which the verifier would follow one by one. */
ROUTINE u64 power_bucket(u64 value, u64 negative)
{
	u64 bits = 0;

#pragma unroll
	for (int step = 32; step; step /= 2) {
		u64 shift = -(value >> step);

		barrier_var(shift);
		shift = (shift >> 63) * step;
		value >>= shift;
		bits += shift;
	}
	return (1 + bits + value) & (negative - 1);
}

/* The first bucket is for values below @min, and the last for those from @max on. */
ROUTINE u64 linear_bucket(s64 value, u64 negative, s64 min, s64 max, u64 step)
{
	if (value >= max || (value < 0 && !negative))
		return 2 + ((u64)max - min - 1) / step;
	return value < min ? 0 : 1 + ((u64)value - min) / step;
}

/* An attempt fails only when another CPU has raised it, and not far enough. */
static __always_inline void raise_to(u64 *highest, u64 value)
{
#pragma nounroll
	for (int attempt = 0; attempt < RAISE_ATTEMPTS; attempt++) {
		u64 seen = READ_ONCE(*highest);

		if (seen >= value || __sync_val_compare_and_swap(highest, seen, value) == seen)
			return;
	}
}

ROUTINE void add_to_stats(struct pl_stats *stats, u64 value, u64 negative)
{
	u64 ordered = value ^ 1ULL << 63, carry;

	raise_to(&stats->highest, ordered);
	raise_to(&stats->lowest, ~ordered);
	carry = (__sync_fetch_and_add(&stats->sum_low, value) + value < value) - negative;
	if (carry)
		__sync_fetch_and_add(&stats->sum_high, carry);
	__sync_fetch_and_add(&stats->count, 1);
}

/* A thread's starts form a stack, for functions that call themselves. Returns false when there is no memory. */
ROUTINE u64 start_timer(void *timers)
{
	struct pl_timer *timer =
		bpf_task_storage_get(timers, bpf_get_current_task_btf(), NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (timer)
		timer->starts[timer->next++ % PL_TIMER_DEPTH] = bpf_ktime_get_ns();
	return timer != NULL;
}

ROUTINE s64 stop_timer(void *timers)
{
	u64 now = bpf_ktime_get_ns();
	struct pl_timer *timer = bpf_task_storage_get(timers, bpf_get_current_task_btf(), NULL, 0);

	if (!timer)
		return -1;

	u64 *slot = &timer->starts[--timer->next % PL_TIMER_DEPTH], start = *slot;

	*slot = 0;
	return start ? (s64)(now - start) : -1;
}
