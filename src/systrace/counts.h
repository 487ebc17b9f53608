/* How often each thread made each call and how long that took, whether the kernel counted or a reader did. */
#pragma once

#include "systrace/calls.h"
#include "trace_events.h"

/* The threads that found no room in the kernel's table, and those outside the pid namespace. */
#define PL_OTHER_THREADS (-1)
#define PL_ALL_THREADS (-2)

struct pl_count_row {
	struct pl_trace_count_key key;
	const struct pl_syscall *syscall; /* NULL when the number is unknown */
	struct pl_trace_count count;
};

struct pl_thread_counts {
	s32 tid;
	char comm[32]; /* for the caller to fill */
	u64 calls;
	GPtrArray *rows; /* struct pl_count_row */
};

void pl_trace_count_merge(struct pl_trace_count *sum, const struct pl_trace_count *count);

struct pl_call_counts;

struct pl_call_counts *pl_call_counts_new(void);
void pl_call_counts_free(struct pl_call_counts *counts);

/* Each returns the thread that it added to. */
struct pl_thread_counts *pl_call_counts_add(struct pl_call_counts *counts, const struct pl_traced_call *call);
struct pl_thread_counts *pl_call_counts_merge(struct pl_call_counts *counts, const struct pl_trace_count_key *key,
					      const struct pl_trace_count *count);

/*
 * Ends the counting. Gives each struct pl_thread_counts, fewest calls first, with its rows by falling total time. With
 * several threads, the last is PL_ALL_THREADS. The caller frees the list alone.
 */
GList *pl_call_counts_finish(struct pl_call_counts *counts);
