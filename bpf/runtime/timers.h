/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The three ways to keep a TIMER: see enum pl_timer_scope. A start returns false when there is no memory for it. */
#pragma once

/* A thread's starts form a stack, for functions that call themselves. */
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

ROUTINE u64 start_call_timer(const struct pl_call_key *call, u64 timer)
{
	struct pl_call_key key = key_of(call, timer, PL_CALL_RECORD_TIMER);
	u64 now = bpf_ktime_get_ns();

	return !bpf_map_update_elem(&calls, &key, &now, BPF_ANY);
}

ROUTINE s64 stop_call_timer(const struct pl_call_key *call, u64 timer)
{
	u64 now = bpf_ktime_get_ns();
	struct pl_call_key key = key_of(call, timer, PL_CALL_RECORD_TIMER);
	const u64 *start = bpf_map_lookup_elem(&calls, &key);

	if (!start)
		return -1;

	s64 took = now - *start;

	bpf_map_delete_elem(&calls, &key);
	return took;
}

static __always_inline u64 *value_of_start(void *timers, u64 index, u64 starts_since)
{
	struct pl_timer_with_values *own = bpf_task_storage_get(timers, bpf_get_current_task_btf(), NULL, 0);

	if (!own || index >= PL_TIMER_VALUES)
		return NULL;
	return &own->values[(own->timer.next - starts_since) % PL_TIMER_DEPTH][index];
}

ROUTINE u64 keep_with_timer(void *timers, u64 index, u64 value)
{
	u64 *slot = value_of_start(timers, index, 1);

	if (slot)
		*slot = value;
	return 0;
}

ROUTINE u64 take_from_timer(void *timers, u64 index)
{
	const u64 *slot = value_of_start(timers, index, 0);

	return slot ? *slot : 0;
}

/* No place on a stack has these bits. */
static __always_inline struct pl_call_key value_key(const struct pl_call_key *call, u64 timer, u64 index)
{
	struct pl_call_key key = key_of(call, timer, PL_CALL_RECORD_TIMER);

	key.place ^= (index + 1) << 59;
	return key;
}

/* Without its value, the call must not count as timed. Returns false then. */
/*
 * Go may move a goroutine's stack during a call. So an argument that points into it is kept as its distance from the
 * top, under a mark that no real value has.
 */
#define IN_STACK_MARK 0xf7a93c51ULL

static __always_inline u64 from_stack_top(const struct pl_call_key *call, u64 value)
{
	struct goroutine_stack stack;

	if (!call->goroutine || bpf_probe_read_user(&stack, sizeof(stack), (void *)call->goroutine))
		return value;
	return value >= stack.low && value < stack.high ? IN_STACK_MARK << 32 | (stack.high - value) : value;
}

static __always_inline u64 in_present_stack(const struct pl_call_key *call, u64 value)
{
	struct goroutine_stack stack;

	if (!call->goroutine || value >> 32 != IN_STACK_MARK ||
	    bpf_probe_read_user(&stack, sizeof(stack), (void *)call->goroutine))
		return value;
	return stack.high - (u32)value;
}

ROUTINE u64 keep_with_call_timer(const struct pl_call_key *call, u64 timer, u64 index, u64 value)
{
	struct pl_call_key key = value_key(call, timer, index);

	value = from_stack_top(call, value);
	if (!bpf_map_update_elem(&calls, &key, &value, BPF_ANY))
		return true;
	key = key_of(call, timer, PL_CALL_RECORD_TIMER);
	bpf_map_delete_elem(&calls, &key);
	return false;
}

ROUTINE u64 take_from_call_timer(const struct pl_call_key *call, u64 timer, u64 index)
{
	struct pl_call_key key = value_key(call, timer, index);
	const u64 *kept = bpf_map_lookup_elem(&calls, &key);
	u64 value = kept ? *kept : 0;

	bpf_map_delete_elem(&calls, &key);
	return in_present_stack(call, value);
}

/* A goroutine's stack of starts has its depth at the place 0, and the starts from 1 on. */
static __always_inline struct pl_call_key depth_key(const struct pl_call_key *call)
{
	u64 pid = FIELD(u32, bpf_get_current_task_btf(), task_tgid);

	return (struct pl_call_key){ .who = pid, .goroutine = call->goroutine ?: current_tid() };
}

/* Returns the depth as it was before. */
static __always_inline u64 change_depth(const struct pl_call_key *call, u64 timer, s64 change)
{
	struct pl_call_key bottom = depth_key(call), key = key_of(&bottom, timer, PL_CALL_RECORD_TIMER);
	const u64 *stored = bpf_map_lookup_elem(&calls, &key);
	u64 before = stored ? *stored : 0;
	s64 after = before + change;

	if (after > 0)
		bpf_map_update_elem(&calls, &key, &after, BPF_ANY);
	else
		bpf_map_delete_elem(&calls, &key);
	return before;
}

ROUTINE u64 start_goroutine_timer(const struct pl_call_key *call, u64 timer)
{
	struct pl_call_key top = depth_key(call);

	top.place = change_depth(call, timer, 1) + 1;
	return start_call_timer(&top, timer);
}

ROUTINE s64 stop_goroutine_timer(const struct pl_call_key *call, u64 timer)
{
	struct pl_call_key top = depth_key(call);

	top.place = change_depth(call, timer, -1);
	return top.place ? stop_call_timer(&top, timer) : -1;
}
