#include "systrace/output/pages.h"

#include "stream/tasks.h"

/* A tree that is known to be slow is printed in pieces of this size. */
#define PIECE_SIZE ((size_t)1 << 20)
#define MAX_HELD_MIB 64

struct held_page {
	struct pl_page page;
	struct pl_buffer text;
	struct pl_buffer syscalls;  /* struct pl_traced_call, to be counted */
	struct pl_buffer functions; /* struct pl_function_row */
	GList link;
	u64 start;
	size_t size;  /* its share of held_bytes */
	bool is_kept; /* some of it has been printed */
};

static struct held_page *held_of(struct pl_page *page)
{
	return pl_container_of(page, struct held_page, page);
}

struct pl_page *pl_pages_hold(struct pl_pages *pages, u64 start)
{
	struct held_page *held = g_new0(struct held_page, 1);

	held->page.out = &held->text;
	held->start = start;
	held->link.data = held;
	g_queue_push_head_link(&pages->held, &held->link);
	return &held->page;
}

void pl_pages_name_thread(const struct pl_pages *pages, struct pl_thread_counts *thread)
{
	const struct pl_task *task = pl_tasks_find(pages->tasks, thread->tid);

	if (thread->tid > 0)
		g_strlcpy(thread->comm, task ? task->comm : "?", sizeof(thread->comm));
}

void pl_pages_count_syscall(struct pl_pages *pages, struct pl_page *page, const struct pl_traced_call *call)
{
	if (!pages->syscalls)
		return;
	if (page == &pages->main)
		pl_pages_name_thread(pages, pl_call_counts_add(pages->syscalls, call));
	else
		pl_put(&held_of(page)->syscalls, call, sizeof(*call));
}

void pl_pages_count_function(struct pl_pages *pages, struct pl_page *page, const struct pl_function_call *call)
{
	struct pl_function_row row = { call->function, { .calls = !call->seemed_unwound } };

	if (!pages->functions)
		return;
	if (pl_function_call_is_timed(call) && !call->lost_meanwhile)
		pl_trace_count_duration(&row.count, call->end - call->start);
	if (page == &pages->main)
		pl_function_counts_add(pages->functions, &row);
	else
		pl_put(&held_of(page)->functions, &row, sizeof(row));
}

static void pass_on(struct pl_pages *pages, struct held_page *held)
{
	pl_put(pages->main.out, held->text.data, held->text.length);
	pages->main.events += held->page.events;
	for (size_t at = 0; at < held->syscalls.length; at += sizeof(struct pl_traced_call))
		pl_pages_count_syscall(pages, &pages->main, (const void *)(held->syscalls.data + at));
	for (size_t at = 0; at < held->functions.length; at += sizeof(struct pl_function_row))
		pl_function_counts_add(pages->functions, (const void *)(held->functions.data + at));
	held->is_kept = true;
}

static void empty(struct pl_pages *pages, struct held_page *held)
{
	pl_buffer_clear(&held->text);
	pl_buffer_clear(&held->syscalls);
	pl_buffer_clear(&held->functions);
	pages->held_bytes -= held->size;
	held->page.events = held->size = 0;
}

static bool is_slow(const struct pl_pages *pages, const struct held_page *held, u64 now)
{
	return held->is_kept || now - MIN(now, held->start) >= pages->min_duration;
}

void pl_pages_bound(struct pl_pages *pages, struct pl_page *page, u64 now)
{
	struct held_page *held = held_of(page);

	pages->held_bytes -= held->size;
	held->size = held->text.length + held->syscalls.length + held->functions.length;
	pages->held_bytes += held->size;
	if (held->size < PIECE_SIZE)
		return;
	if (!is_slow(pages, held, now)) {
		if (pages->held_bytes < (size_t)MAX_HELD_MIB << 20)
			return;
		pl_note(pages->notes,
			"the trees that wait for --duration took %d MiB, so large ones are printed even if they end sooner\n"
			"bound them with --depth, or follow fewer functions",
			MAX_HELD_MIB);
	}
	pass_on(pages, held);
	empty(pages, held);
}

static void free_held(struct pl_pages *pages, struct held_page *held)
{
	empty(pages, held);
	g_queue_unlink(&pages->held, &held->link);
	g_free(held);
}

void pl_pages_settle(struct pl_pages *pages, struct pl_page *page, u64 end)
{
	struct held_page *held = held_of(page);

	if (is_slow(pages, held, end))
		pass_on(pages, held);
	free_held(pages, held);
}

void pl_pages_clear(struct pl_pages *pages)
{
	while (pages->held.length)
		free_held(pages, g_queue_peek_head(&pages->held));
	pl_call_counts_free(pages->syscalls);
	pl_function_counts_free(pages->functions);
}
