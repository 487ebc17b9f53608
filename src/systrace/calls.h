/*
 * Recognises the events of "probelet trace" in a stream, and pairs each entry with its exit. The two carry the same
 * sequence number, so no loss can pair an entry with another call's exit.
 */
#pragma once

#include "base/cursor.h"
#include "model/record.h"
#include "syscall/table.h"

enum pl_trace_event {
	PL_TRACE_OTHER, /* not one of trace's */
	PL_TRACE_ENTRY,
	PL_TRACE_EXIT,
	PL_TRACE_WHOLE, /* both at once: the entry was held back, or came before the run */
	PL_TRACE_BEGIN, /* the first call that was held back began now */
	PL_TRACE_SIGNAL,
	PL_TRACE_TASK_EXIT,
};

struct pl_traced_call {
	const struct pl_syscall *syscall; /* NULL when the number is unknown */
	enum pl_abi abi;
	s32 number;
	s32 pid;
	s32 tid;
	u32 cpu;
	u64 start;	  /* 0 when the entry was not seen */
	u64 end;	  /* 0 when the exit was not, and then there is no @result */
	bool was_entered; /* it has been given to the entered callback */
	bool has_args;
	u64 args[PL_SYSCALL_ARGS];
	s64 result;
	/* The memory that was captured, as parts. */
	struct pl_cursor entry_data;
	struct pl_cursor exit_data;
};

typedef void (*pl_call_fn)(void *data, const struct pl_traced_call *call);

struct pl_calls;

/*
 * @ended gets every call once: when it returns, or when it is clear that no exit will come. @entered, which may be
 * NULL, gets those that are in progress first. A call stays valid, at one address, until @ended returns.
 */
struct pl_calls *pl_calls_new(const struct pl_catalog *catalog, pl_call_fn entered, pl_call_fn ended, void *data);
void pl_calls_free(struct pl_calls *calls);

/* Takes any item, and says what it was. */
enum pl_trace_event pl_calls_feed(struct pl_calls *calls, const struct pl_item *item);
/* Ends the calls that are still in progress, oldest first. */
void pl_calls_finish(struct pl_calls *calls);

enum pl_trace_event pl_trace_event_of(const struct pl_event *event);

#define PL_CALL_NAME_SIZE 24
/* "openat"; for an unknown number, "syscall_999" in @spare. */
const char *pl_call_name(const struct pl_syscall *syscall, s32 number, char spare[PL_CALL_NAME_SIZE]);

static inline bool pl_call_never_returns(const struct pl_traced_call *call)
{
	return call->syscall && call->syscall->result == PL_ARG_NEVER;
}
