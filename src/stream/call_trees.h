/*
 * Pairs the calls and returns of "trace --calls" into a tree for each thread or goroutine.
 *
 * A user function's return belongs to the call at the same place on the stack. So a call that an exception, a longjmp
 * or a panic has left is found out at the next call or return at its place, or nearer to the stack's root. A kernel
 * function's return belongs to its latest call. Calls always end innermost first.
 */
#pragma once

#include "base/buffer.h"
#include "stream/tasks.h"

/* A thread with more open calls than this is taken to have left them all. */
#define PL_MAX_CALL_DEPTH 65536

enum pl_call_end {
	PL_CALL_IS_OPEN,
	PL_CALL_RETURNED,
	PL_CALL_UNRETURNED, /* it was unwound, or its thread ended or executed another program */
	PL_CALL_SUSPENDED,  /* its thread went on with another stack; it ends once more, in one of the other ways */
	PL_CALL_UNFINISHED, /* the trace ended first */
};

struct pl_call_tree {
	u32 depth;  /* how many calls are open */
	u64 number; /* which no other tree has */
	void *data; /* the user's; it must be NULL again when the last call has ended */
};

struct pl_function_call {
	const char *function;	   /* lives as long as the catalog */
	struct pl_call_tree *tree; /* NULL at the end of a call that had left its tree, or was never in one */
	struct pl_task task;	   /* at the entry, if that was seen */
	s32 end_tid;		   /* a goroutine may have moved on to another thread */
	u32 cpu;
	u64 goroutine;
	u32 depth; /* 0 for the outermost */
	u64 start; /* 0 when the entry was not seen */
	u64 end;
	enum pl_call_end how;
	bool seemed_unwound;	/* it has ended before, as PL_CALL_UNRETURNED, and has returned after all */
	bool lost_meanwhile;	/* so its return may be missing, or be that of a later call */
	struct pl_value result; /* without a type when there is none */
	struct pl_buffer note;	/* the user's; empty at the entry */
};

struct pl_call_handlers {
	/* @call stays at one address until it ends. */
	void (*entered)(void *data, struct pl_function_call *call, const struct pl_item *item);
	void (*ended)(void *data, struct pl_function_call *call);
	void *data;
};

struct pl_call_trees;

/* "FUNCTION" for either end of a call, and NULL for any other event. */
const char *pl_called_function(const struct pl_event *event);

/* Whether @catalog has the calls of a function that matches @pattern, or of any for NULL. */
bool pl_catalog_has_calls(const struct pl_catalog *catalog, const char *pattern);

/* NULL when @catalog has no calls. With @patterns, only the functions that match one of them count. */
struct pl_call_trees *pl_call_trees_new(const struct pl_catalog *catalog, const GPtrArray *patterns,
					struct pl_call_handlers handlers);
void pl_call_trees_free(struct pl_call_trees *trees);

/* Takes any item, and says whether it was a call or a return. */
bool pl_call_trees_feed(struct pl_call_trees *trees, const struct pl_item *item);
/* For a thread's end that is known before its PL_ITEM_EXIT. */
void pl_call_trees_end_thread(struct pl_call_trees *trees, s32 tid, u64 time);
/* Ends the calls that are still open. */
void pl_call_trees_finish(struct pl_call_trees *trees);

/* The tree that a thread is in, or NULL. Never a goroutine's, because nothing says which one a thread runs now. */
struct pl_call_tree *pl_call_trees_find(struct pl_call_trees *trees, s32 tid);

static inline bool pl_function_call_is_timed(const struct pl_function_call *call)
{
	return call->start && call->how == PL_CALL_RETURNED;
}
