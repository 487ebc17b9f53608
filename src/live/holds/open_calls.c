#include "live/holds/open_calls.h"

#include <stdlib.h>

#include "systrace/calls.h"

#include "runtime/shared.h"

/* No function has this depth. */
#define SYSCALL_DEPTH UINT64_MAX

struct open_call {
	u64 number;
	u64 depth; /* as in struct pl_call_place */
};

enum pl_held_as pl_held_as(const struct pl_event *event)
{
	if (event->role == PL_ROLE_MAP)
		return PL_HELD_NEVER;
	if (event->role == PL_ROLE_CALL)
		return PL_HELD_AS_CALL;
	if (event->role == PL_ROLE_RETURN)
		return PL_HELD_AS_RETURN;
	switch (pl_trace_event_of(event)) {
	case PL_TRACE_ENTRY:
		return PL_HELD_AS_SYSCALL_ENTRY;
	case PL_TRACE_EXIT:
		return PL_HELD_AS_SYSCALL_EXIT;
	case PL_TRACE_BEGIN:
	case PL_TRACE_TASK_EXIT:
		return PL_HELD_NEVER;
	default:
		return PL_HELD_ALONE;
	}
}

void pl_open_calls_clear(struct pl_open_calls *calls)
{
	g_clear_pointer(&calls->stack, g_array_unref);
}

static u64 depth_of_function(const struct pl_catalog *catalog, const struct perf_event_header *record)
{
	struct pl_call_place place = {};
	struct pl_item item;

	if (pl_record_decode(catalog, record, &item, NULL) &&
	    item.sample.raw_size >= PL_RAW_HEADER_SIZE + sizeof(place))
		memcpy(&place, item.sample.raw + PL_RAW_HEADER_SIZE, sizeof(place));
	return place.depth;
}

/* Ends the innermost call at @depth, if there is one. The calls inside it were left without a return. */
static bool end_call(GArray *stack, u64 depth)
{
	for (guint i = stack->len; i-- > 0;) {
		if (g_array_index(stack, struct open_call, i).depth == depth) {
			g_array_set_size(stack, i);
			return true;
		}
	}
	return false;
}

bool pl_open_calls_take(struct pl_open_calls *calls, const struct pl_catalog *catalog,
			const struct perf_event_header *record, enum pl_held_as held_as, u64 number)
{
	bool is_syscall = held_as == PL_HELD_AS_SYSCALL_ENTRY || held_as == PL_HELD_AS_SYSCALL_EXIT;
	const struct open_call call = { number, is_syscall ? SYSCALL_DEPTH : depth_of_function(catalog, record) };

	if (!calls->stack)
		calls->stack = g_array_new(false, false, sizeof(struct open_call));
	if (held_as == PL_HELD_AS_SYSCALL_EXIT || held_as == PL_HELD_AS_RETURN)
		return end_call(calls->stack, call.depth);
	/* System calls do not nest, and rt_sigreturn has no exit. */
	if (is_syscall)
		end_call(calls->stack, SYSCALL_DEPTH);
	g_array_append_val(calls->stack, call);
	return true;
}

static int compare_numbers(const void *wanted, const void *call)
{
	u64 left = *(const u64 *)wanted, right = ((const struct open_call *)call)->number;

	return (left > right) - (left < right);
}

bool pl_open_calls_have(const struct pl_open_calls *calls, u64 number)
{
	const GArray *stack = calls->stack;

	return stack && stack->len &&
	       bsearch(&number, stack->data, stack->len, sizeof(struct open_call), compare_numbers);
}
