#include "systrace/output/trace.h"

#include "base/clock.h"
#include "systrace/output/lines.h"
#include "systrace/output/pages.h"

#define BLOCKED_MICROSECONDS 250000

struct trace_sink {
	struct pl_sink sink;
	struct pl_trace_options options;
	struct pl_call_selection within_trees; /* a held tree has its system calls whatever they took */
	struct pl_trace_lines lines;
	struct pl_calls *calls;
	struct pl_call_trees *trees; /* NULL when no function is followed. A tree's data is its page, if it is held */
	struct pl_pages pages;
	struct pl_page *page;  /* of the line at hand */
	struct pl_sink *plain; /* prints what looks the same as under "run" */
	const struct pl_item *item;
};

static bool is_json(const struct trace_sink *trace)
{
	return trace->options.text.format == PL_FORMAT_JSON;
}

static const struct pl_task *task_of(const struct trace_sink *trace, s32 tid)
{
	static const struct pl_task unknown = { .comm = "?", .comm_length = 1 };

	if (trace->item && trace->item->task->tid == tid)
		return trace->item->task;
	return pl_tasks_find(trace->lines.printer.stream->tasks, tid) ?: &unknown;
}

/* Makes the next line one of @tree, which may be NULL. */
static void turn_to(struct trace_sink *trace, const struct pl_call_tree *tree, u32 depth)
{
	trace->page = tree && tree->data ? tree->data : &trace->pages.main;
	trace->lines.printer.out = trace->page->out;
	trace->lines.depth = MIN(depth, trace->options.depth);
}

static void turn_to_thread(struct trace_sink *trace, s32 tid)
{
	const struct pl_call_tree *tree = trace->trees ? pl_call_trees_find(trace->trees, tid) : NULL;

	turn_to(trace, tree, tree && !trace->options.hide_calls ? tree->depth : 0);
}

static bool is_held(const struct trace_sink *trace)
{
	return trace->page != &trace->pages.main;
}

static void print_pending(struct trace_sink *trace)
{
	struct pl_page *page = trace->page;
	const struct pl_traced_call *syscall = g_steal_pointer(&page->pending_syscall);
	const struct pl_function_call *function = g_steal_pointer(&page->pending_function);
	u32 depth = trace->lines.depth;

	trace->lines.depth = function ? function->depth : page->pending_depth;
	if (syscall)
		pl_trace_print_call(&trace->lines, syscall, task_of(trace, syscall->tid), PL_LINE_ENTRY);
	if (function)
		pl_trace_print_function(&trace->lines, function, PL_LINE_ENTRY);
	trace->lines.depth = depth;
}

static const struct pl_call_selection *selection_of(const struct trace_sink *trace)
{
	return is_held(trace) ? &trace->within_trees : trace->options.selection;
}

static bool hides_syscalls(const struct trace_sink *trace)
{
	return trace->options.hide_calls || trace->options.no_syscalls;
}

static bool shows_entries(const struct trace_sink *trace)
{
	return !is_json(trace) && !hides_syscalls(trace) && !pl_call_selection_needs_exit(selection_of(trace));
}

static void on_entered(void *data, const struct pl_traced_call *call)
{
	struct trace_sink *trace = data;

	if (!pl_call_selection_has(trace->options.selection, call->abi, call->number))
		return;
	pl_trace_set_origin(&trace->lines, call->start);
	turn_to_thread(trace, call->tid);
	if (shows_entries(trace)) {
		print_pending(trace);
		trace->page->pending_syscall = call;
		trace->page->pending_depth = trace->lines.depth;
	}
}

/* @sample is the one that ended @call, or NULL. */
static void print_ended(struct trace_sink *trace, const struct pl_traced_call *call, const struct pl_sample *sample)
{
	bool is_pending = call == trace->page->pending_syscall;
	bool entry_is_printed = call->was_entered && shows_entries(trace) && !is_pending;

	if (is_pending && sample)
		trace->page->pending_syscall = NULL;
	print_pending(trace);
	if (!sample)
		return;
	pl_trace_print_call(&trace->lines, call, task_of(trace, call->tid),
			    entry_is_printed || !call->start ? PL_LINE_CONTINUED : PL_LINE_WHOLE);
	pl_print_stack(&trace->lines.printer, sample);
}

static void on_ended(void *data, const struct pl_traced_call *call)
{
	struct trace_sink *trace = data;
	const struct pl_sample *sample = call->end || pl_call_never_returns(call) ? &trace->item->sample : NULL;

	turn_to_thread(trace, call->tid);
	if (trace->options.no_syscalls || !pl_call_selection_keeps(selection_of(trace), call))
		return;
	pl_pages_count_syscall(&trace->pages, trace->page, call);
	if (trace->options.hide_calls)
		return;
	trace->page->events++;
	if (is_json(trace))
		pl_trace_print_json_call(&trace->lines.printer, call, task_of(trace, call->tid), sample);
	else if (sample || call == trace->page->pending_syscall)
		print_ended(trace, call, sample);
}

static void on_function_entered(void *data, struct pl_function_call *call, const struct pl_item *item)
{
	struct trace_sink *trace = data;

	pl_trace_set_origin(&trace->lines, call->start);
	if (call->goroutine && trace->lines.printer.stream->keeps_some_tasks)
		pl_note(trace->pages.notes,
			"goroutines move between threads, so -t makes their trees and durations wrong; use -p");
	if (trace->options.hide_calls || call->depth >= trace->options.depth)
		return;
	if (!call->depth && trace->pages.min_duration)
		call->tree->data = pl_pages_hold(&trace->pages, call->start);
	turn_to(trace, call->tree, call->depth);
	if (is_json(trace)) {
		pl_trace_note_json_function(&trace->lines.printer, call, &item->sample);
		return;
	}
	pl_trace_note_function(&trace->lines, call, &item->sample);
	print_pending(trace);
	trace->page->pending_function = call;
}

/* Outside a held tree, --duration judges each call alone, as the kernel does for -s. */
static bool keeps_function(const struct trace_sink *trace, const struct pl_function_call *call)
{
	if (call->depth >= trace->options.depth)
		return false;
	if (is_held(trace) || !trace->pages.min_duration)
		return true;
	return pl_function_call_is_timed(call) && call->end - call->start >= trace->pages.min_duration;
}

static void print_function_end(struct trace_sink *trace, const struct pl_function_call *call)
{
	bool is_pending = call == trace->page->pending_function;

	if (is_pending)
		trace->page->pending_function = NULL;
	print_pending(trace);
	pl_trace_print_function(&trace->lines, call, is_pending ? PL_LINE_WHOLE : PL_LINE_CONTINUED);
}

static void show_function_end(struct trace_sink *trace, const struct pl_function_call *call)
{
	bool is_over = call->how != PL_CALL_SUSPENDED;

	if (is_over && call->start)
		pl_pages_count_function(&trace->pages, trace->page, call);
	if (trace->options.hide_calls)
		return;
	trace->page->events += is_over;
	/* In text, the line of its suspension has said all about a call that never came back. */
	if (!is_json(trace) && (call->tree || call->how == PL_CALL_RETURNED))
		print_function_end(trace, call);
	else if (is_json(trace) && is_over)
		pl_trace_print_json_function(&trace->lines.printer, call);
}

static void on_function_ended(void *data, struct pl_function_call *call)
{
	struct trace_sink *trace = data;

	if (call->tree)
		turn_to(trace, call->tree, call->depth);
	else if (call->goroutine || call->how != PL_CALL_RETURNED)
		turn_to(trace, NULL, 0);
	else
		turn_to_thread(trace, call->end_tid);
	if (keeps_function(trace, call))
		show_function_end(trace, call);
	if (call->tree && !call->depth && call->tree->data) {
		/* Nothing says how long an unfinished call will take. */
		pl_pages_settle(&trace->pages, g_steal_pointer(&call->tree->data),
				call->how == PL_CALL_UNFINISHED ? G_MAXUINT64 : call->end);
		turn_to(trace, NULL, 0);
	}
}

static void take_event(struct trace_sink *trace, const struct pl_item *item, enum pl_trace_event kind)
{
	if (kind == PL_TRACE_TASK_EXIT && trace->trees)
		pl_call_trees_end_thread(trace->trees, item->sample.tid, item->sample.time);
	turn_to_thread(trace, item->sample.tid);
	if (kind != PL_TRACE_OTHER && (hides_syscalls(trace) || pl_call_selection_needs_exit(selection_of(trace))))
		return;
	trace->page->events++;
	print_pending(trace);
	if (!is_json(trace))
		pl_trace_print_event(&trace->lines, item, kind);
	else if (kind == PL_TRACE_OTHER)
		pl_print_json_item(&trace->lines.printer, item);
	else
		pl_trace_print_json_event(&trace->lines.printer, item, kind);
}

static void take_loss(struct trace_sink *trace, const struct pl_item *item)
{
	turn_to(trace, NULL, 0);
	print_pending(trace);
	if (is_json(trace))
		pl_print_json_item(&trace->lines.printer, item);
	else
		pl_trace_print_loss(&trace->lines, item);
}

/* For an item that is no function's call or return. */
static void take_other(struct trace_sink *trace, const struct pl_item *item)
{
	enum pl_trace_event kind = pl_calls_feed(trace->calls, item);

	if (kind == PL_TRACE_BEGIN)
		pl_trace_set_origin(&trace->lines, item->sample.time);
	else if (kind == PL_TRACE_SIGNAL || kind == PL_TRACE_TASK_EXIT ||
		 (kind == PL_TRACE_OTHER && item->kind == PL_ITEM_SAMPLE))
		take_event(trace, item, kind);
	else if (item->kind == PL_ITEM_LOST && item->count)
		take_loss(trace, item);
}

static bool take_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct trace_sink *trace = pl_container_of(sink, struct trace_sink, sink);

	if (item->kind == PL_ITEM_SAMPLE && item->sample.event->role == PL_ROLE_MAP) {
		turn_to(trace, NULL, 0);
		print_pending(trace);
		return trace->plain->item(trace->plain, item, error);
	}
	trace->item = item;
	if (!trace->trees || !pl_call_trees_feed(trace->trees, item))
		take_other(trace, item);
	if (is_held(trace))
		pl_pages_bound(&trace->pages, trace->page, item->sample.time);
	trace->item = NULL;
	return pl_buffer_check(trace->pages.main.out, error);
}

static bool has_blocked_call(const struct pl_page *page)
{
	if (!page->pending_syscall && !page->pending_function)
		return false;

	u64 start = page->pending_syscall ? page->pending_syscall->start : page->pending_function->start;

	return (s64)(pl_clock_now() - start) / 1000 > BLOCKED_MICROSECONDS;
}

static bool flush(struct pl_sink *sink, GError **error)
{
	struct trace_sink *trace = pl_container_of(sink, struct trace_sink, sink);

	turn_to(trace, NULL, 0);
	if (trace->options.is_watched && has_blocked_call(trace->page))
		print_pending(trace);
	return trace->plain->flush(trace->plain, error);
}

static void print_syscall_counts(struct trace_sink *trace, u64 lost)
{
	g_autoptr(GList) threads = pl_call_counts_finish(trace->pages.syscalls);

	for (const GList *at = threads; at; at = at->next)
		if (!((struct pl_thread_counts *)at->data)->comm[0])
			pl_pages_name_thread(&trace->pages, at->data);
	if (is_json(trace))
		pl_trace_print_json_counts(trace->pages.main.out, threads);
	else
		pl_trace_print_counts(trace->pages.main.out, threads, lost);
}

static void print_function_counts(struct trace_sink *trace, u64 lost)
{
	g_autoptr(GList) rows = pl_function_counts_finish(trace->pages.functions);

	if (is_json(trace))
		pl_trace_print_json_function_counts(trace->pages.main.out, rows);
	else
		pl_trace_print_function_counts(trace->pages.main.out, rows, lost);
}

static void print_counts(struct trace_sink *trace, u64 lost)
{
	if (trace->options.add_counts)
		trace->options.add_counts(trace->options.data, trace->pages.syscalls, trace->pages.functions);
	if (!trace->options.no_syscalls)
		print_syscall_counts(trace, lost);
	if (trace->trees)
		print_function_counts(trace, lost);
}

static bool finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct trace_sink *trace = pl_container_of(sink, struct trace_sink, sink);
	struct pl_summary of_lines = *summary;

	pl_calls_finish(trace->calls);
	if (trace->trees)
		pl_call_trees_finish(trace->trees);
	if (trace->options.with_counts)
		print_counts(trace, summary->lost);
	of_lines.events = trace->pages.main.events;
	return trace->plain->finish(trace->plain, &of_lines, error);
}

static void free_sink(struct pl_sink *sink)
{
	struct trace_sink *trace = pl_container_of(sink, struct trace_sink, sink);

	pl_sink_free(trace->plain);
	pl_calls_free(trace->calls);
	pl_call_trees_free(trace->trees);
	pl_pages_clear(&trace->pages);
	pl_buffer_clear(&trace->lines.label);
	g_free(trace);
}

struct pl_sink *pl_trace_sink_new(struct pl_buffer *out, struct pl_stream *stream,
				  const struct pl_trace_options *options)
{
	struct trace_sink *trace = g_new0(struct trace_sink, 1);
	const struct pl_call_handlers handlers = { on_function_entered, on_function_ended, trace };

	trace->sink = (struct pl_sink){ take_item, flush, finish, free_sink };
	trace->options = *options;
	trace->within_trees = *options->selection;
	trace->within_trees.min_duration = 0;
	trace->lines = (struct pl_trace_lines){
		.printer = { .out = out, .stream = stream, .time_of_day = options->text.time_of_day },
		.colour = options->colour,
	};
	trace->pages = (struct pl_pages){
		.main.out = out,
		.syscalls = options->with_counts ? pl_call_counts_new() : NULL,
		.functions = options->with_counts ? pl_function_counts_new() : NULL,
		.tasks = stream->tasks,
		.notes = stream->notes,
		.min_duration = options->selection->min_duration,
	};
	trace->page = &trace->pages.main;
	trace->calls = pl_calls_new(stream->catalog, on_entered, on_ended, trace);
	trace->trees = pl_call_trees_new(stream->catalog, options->functions, handlers);
	trace->plain = pl_line_sink_new(out, stream, &options->text);
	return &trace->sink;
}
