/*
 * Where a trace's lines and counts go. Most go to the main page, which is the output. With --duration, each tree of
 * calls has a page of its own, which joins the main one if the tree turns out to be slow.
 */
#pragma once

#include "stream/call_trees.h"
#include "systrace/function_counts.h"

struct pl_page {
	struct pl_buffer *out;
	u64 events; /* printed there */
	/*
	 * At most one of these is set: a call in progress that is not printed yet. If it returns before anything else
	 * happens, it takes one line.
	 */
	const struct pl_traced_call *pending_syscall;
	const struct pl_function_call *pending_function;
	u32 pending_depth; /* of the system call */
};

struct pl_pages {
	struct pl_page main;
	struct pl_call_counts *syscalls; /* both NULL when there are to be no tables */
	struct pl_function_counts *functions;
	const struct pl_tasks *tasks;
	struct pl_notes *notes;
	u64 min_duration;
	/* Private. */
	GQueue held;
	size_t held_bytes;
};

/* Frees the counts too. */
void pl_pages_clear(struct pl_pages *pages);

/* For a tree that began at @start. */
struct pl_page *pl_pages_hold(struct pl_pages *pages, u64 start);
/* After a line on a held page: passes on the start of a tree that has grown too large. */
void pl_pages_bound(struct pl_pages *pages, struct pl_page *page, u64 now);
/* Keeps or drops a held page, whose tree was over by @end, and frees it. */
void pl_pages_settle(struct pl_pages *pages, struct pl_page *page, u64 end);

void pl_pages_count_syscall(struct pl_pages *pages, struct pl_page *page, const struct pl_traced_call *call);
void pl_pages_count_function(struct pl_pages *pages, struct pl_page *page, const struct pl_function_call *call);
/* Fills in the name that the thread has now. */
void pl_pages_name_thread(const struct pl_pages *pages, struct pl_thread_counts *thread);
