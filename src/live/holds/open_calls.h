/*
 * "trace" and --calls send a call as two events, and half of one would read as a call that never returned. So a hold
 * drops a call only if it has both ends. This pairs them for one hold.
 */
#pragma once

#include "model/record.h"

/* What an event is to a hold. */
enum pl_held_as {
	PL_HELD_NEVER, /* it is no deed of its thread, and other records depend on it */
	PL_HELD_ALONE,
	PL_HELD_AS_SYSCALL_ENTRY,
	PL_HELD_AS_SYSCALL_EXIT,
	PL_HELD_AS_CALL,
	PL_HELD_AS_RETURN,
};

enum pl_held_as pl_held_as(const struct pl_event *event);

/* The calls that have begun in a hold, and not ended. A zeroed one has none. */
struct pl_open_calls {
	GArray *stack;
};

void pl_open_calls_clear(struct pl_open_calls *calls);
/* For either end of a call; each @number is above the last. Returns false for the end of one that began earlier. */
bool pl_open_calls_take(struct pl_open_calls *calls, const struct pl_catalog *catalog,
			const struct perf_event_header *record, enum pl_held_as held_as, u64 number);
/* Whether the event of that @number began one of them. */
bool pl_open_calls_have(const struct pl_open_calls *calls, u64 number);
