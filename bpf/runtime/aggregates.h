/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The arithmetic of histograms and statistics. CPUs share the values, so every update is atomic. */
#pragma once

#include <probelet/abi.h>

#define RAISE_ATTEMPTS 64
#define SIGN_BIT (1ULL << 63)

/* The value of a key that is new. */
struct pl_map_definition SEC("maps") zeroes = { BPF_MAP_TYPE_ARRAY, sizeof(u32), PL_MAX_AGGREGATE_SIZE, 1 };

/* NULL when the map is full. If two CPUs add the same key at once, one fails, and both then find the other's. */
static __always_inline void *find_or_add(void *map, const void *key)
{
	void *value = bpf_map_lookup_elem(map, key);

	if (value)
		return value;

	u32 first = 0;
	const void *empty = bpf_map_lookup_elem(&zeroes, &first);

	if (!empty)
		return NULL;
	bpf_map_update_elem(map, key, empty, BPF_NOEXIST);
	return bpf_map_lookup_elem(map, key);
}

/* Raises a count, or a histogram's bucket. The caller has bounded @index. Returns false when it is dropped. */
ROUTINE u64 add_to_word(void *map, const void *key, u64 index, u64 amount)
{
	u64 *words = find_or_add(map, key);

	if (!words)
		return false;
	__sync_fetch_and_add(&words[index], amount);
	return true;
}

/* A binary search without branches, which the verifier would follow one by one. */
static __always_inline u64 significant_bits(u64 value)
{
	u64 bits = 0;

#pragma unroll
	for (int step = 32; step; step /= 2) {
		/* Any number but 0 gets its top bit set by this. */
		u64 negated = -(value >> step);

		barrier_var(negated);

		u64 shift = (negated >> 63) * step;

		value >>= shift;
		bits += shift;
	}
	/* What is left of the value is its highest bit, or 0. */
	return bits + value;
}

/* Bucket 0 is for negative values; any other value goes to 1 plus the number of its significant bits. @negative is 0
 * or 1. */
ROUTINE u64 power_bucket(u64 value, u64 negative)
{
	u64 unless_negative = negative - 1;

	return (1 + significant_bits(value)) & unless_negative;
}

/* A value keeps its highest PL_FINE_BITS + 1 bits. */
ROUTINE u64 fine_bucket(u64 value, u64 negative)
{
	if (negative)
		return 0;
	if (value >> PL_FINE_RANGE_BITS)
		return PL_FINE_BUCKETS - 1;

	u64 dropped_bits = significant_bits(value >> (PL_FINE_BITS + 1));

	return 1 + (dropped_bits << PL_FINE_BITS) + (value >> dropped_bits);
}

/* The first bucket is for values below @min, and the last for those from @max on. */
ROUTINE u64 linear_bucket(s64 value, u64 negative, s64 min, s64 max, u64 step)
{
	bool is_huge_unsigned = value < 0 && !negative;

	if (value >= max || is_huge_unsigned)
		return 2 + ((u64)max - min - 1) / step;
	if (value < min)
		return 0;
	return 1 + ((u64)value - min) / step;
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

/* @negative is 0 or 1. Returns false when the value is dropped. */
ROUTINE u64 add_to_stats(void *map, const void *key, u64 value, u64 negative)
{
	/* The extremes are kept as s64, so a larger u64 is dropped rather than shown as negative. */
	if (value >> 63 != negative)
		return false;

	struct pl_stats *stats = find_or_add(map, key);

	if (!stats)
		return false;

	u64 ordered = value ^ SIGN_BIT;

	raise_to(&stats->highest, ordered);
	raise_to(&stats->lowest, ~ordered);

	/* The sum has 128 bits. A negative value's upper half is -1. */
	u64 low = __sync_fetch_and_add(&stats->sum_low, value) + value;
	u64 carry = low < value;
	u64 high = carry - negative;

	if (high)
		__sync_fetch_and_add(&stats->sum_high, high);
	__sync_fetch_and_add(&stats->count, 1);
	return true;
}

/* These two give 0 for a key that is not there. */
ROUTINE u64 get_count(void *map, const void *key, u64 part)
{
	u64 *count = bpf_map_lookup_elem(map, key);

	if (!count)
		return 0;
	return part == PL_PART_taken_total ? __sync_lock_test_and_set(count, 0) : READ_ONCE(*count);
}

ROUTINE u64 get_statistic(void *map, const void *key, u64 part)
{
	const struct pl_stats *stats = bpf_map_lookup_elem(map, key);

	if (!stats || !stats->count)
		return 0;
	if (part == PL_PART_min)
		return ~stats->lowest ^ SIGN_BIT;
	if (part == PL_PART_max)
		return stats->highest ^ SIGN_BIT;
	if (part == PL_PART_avg)
		return stats->sum_low & SIGN_BIT ? -(-stats->sum_low / stats->count) : stats->sum_low / stats->count;
	return part == PL_PART_sum ? stats->sum_low : stats->count;
}

static long delete_entry(void *map, const void *key, void *value, void *unused)
{
	bpf_map_delete_elem(map, key);
	return 0;
}

ROUTINE u64 clear_map(void *map)
{
	return bpf_for_each_map_elem(map, delete_entry, NULL, 0);
}
