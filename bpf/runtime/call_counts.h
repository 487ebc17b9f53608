/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Counts and times the calls of "trace -s --calls", which then send no event. Each function has a number. */
#pragma once

/* No probe or timer has this number, so the starts cannot meet their records in the map of calls. */
#define COUNTS_OWNER (~0ULL << PL_CALL_OWNER_SHIFT)

struct pl_map_definition SEC("maps") call_counts = { BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(u32),
						     sizeof(struct pl_function_count) };
/* No LRU map: that would deadlock if one of its own locks' functions were probed. */
struct pl_map_definition SEC("maps") kernel_calls = { BPF_MAP_TYPE_HASH, sizeof(struct pl_call_key), sizeof(u64) };

/* With a threshold, only its end tells whether a call counts. */
static __always_inline void count_entry(u32 function, u64 min_duration)
{
	struct pl_function_count *count = bpf_map_lookup_elem(&call_counts, &function);

	if (count && !min_duration)
		__sync_fetch_and_add(&count->calls, 1);
}

static __always_inline void count_return(void *starts, const struct pl_call_key *key, u32 function, u64 min_duration)
{
	u64 now = bpf_ktime_get_ns();
	struct pl_function_count *count = bpf_map_lookup_elem(&call_counts, &function);
	const u64 *start = bpf_map_lookup_elem(starts, key);

	if (!count || !start)
		return;

	u64 duration = now - *start;

	bpf_map_delete_elem(starts, key);
	if (duration < min_duration)
		return;
	if (min_duration)
		__sync_fetch_and_add(&count->calls, 1);
	__sync_fetch_and_add(&count->timed, 1);
	__sync_fetch_and_add(&count->total, duration);
	raise_to(&count->inverted_min, ~duration);
	raise_to(&count->max, duration);
}

static __always_inline void count_unkept(u32 function)
{
	struct pl_function_count *count = bpf_map_lookup_elem(&call_counts, &function);

	if (count)
		__sync_fetch_and_add(&count->unkept_starts, 1);
}

static __always_inline void keep_start(void *starts, const struct pl_call_key *key, u32 function)
{
	u64 now = bpf_ktime_get_ns();

	if (bpf_map_update_elem(starts, key, &now, BPF_ANY))
		count_unkept(function);
}

/* @place is a struct pl_call_place, which starts with the goroutine and the depth. */
ROUTINE void count_user_call(const u64 *place, u64 function, u64 is_return, u64 min_duration)
{
	u64 pid = FIELD(u32, bpf_get_current_task_btf(), task_tgid);
	struct pl_call_key key = { COUNTS_OWNER | function << PL_CALL_FUNCTION_SHIFT | pid, place[0], place[1] };

	if (is_return)
		return count_return(&calls, &key, function, min_duration);
	count_entry(function, min_duration);
	keep_start(&calls, &key, function);
}

/* A task's calls of one kernel function form a stack, with its height at the place 0, and the starts from 1 on. */
ROUTINE void count_kernel_call(const u64 *unused, u64 function, u64 is_return, u64 min_duration)
{
	struct pl_call_key key = { function, bpf_get_current_task(), 0 };
	const u64 *stored = bpf_map_lookup_elem(&kernel_calls, &key);
	u64 height = stored ? *stored : 0;

	if (!is_return) {
		count_entry(function, min_duration);
		height++;
		if (bpf_map_update_elem(&kernel_calls, &key, &height, BPF_ANY))
			return count_unkept(function);
		key.place = height;
		return keep_start(&kernel_calls, &key, function);
	}
	if (!height)
		return;
	if (--height)
		bpf_map_update_elem(&kernel_calls, &key, &height, BPF_ANY);
	else
		bpf_map_delete_elem(&kernel_calls, &key);
	key.place = height + 1;
	count_return(&kernel_calls, &key, function, min_duration);
}
