#include "systrace/output/trace.h"

#include "base/clock.h"
#include "systrace/output/lines.h"

#define BLOCKED_MICROSECONDS 250000

struct trace_sink {
	struct pl_sink sink;
	struct pl_trace_options options;
	struct pl_trace_lines lines;
	struct pl_calls *calls;
	struct pl_call_counts *counts; /* NULL when there is to be no table */
	struct pl_sink *plain;	       /* prints what looks the same as under "run" */
	const struct pl_item *item;
	/* A call in progress that is not printed yet. If it returns before anything else happens, it takes one line. */
	const struct pl_traced_call *pending;
	u64 printed;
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

static void print_pending(struct trace_sink *trace)
{
	if (trace->pending)
		pl_trace_print_call(&trace->lines, trace->pending, task_of(trace, trace->pending->tid), PL_LINE_ENTRY);
	trace->pending = NULL;
}

static bool shows_entries(const struct trace_sink *trace)
{
	return !is_json(trace) && !trace->options.hide_calls && !pl_call_selection_needs_exit(trace->options.selection);
}

static void on_entered(void *data, const struct pl_traced_call *call)
{
	struct trace_sink *trace = data;

	if (!pl_call_selection_has(trace->options.selection, call->abi, call->number))
		return;
	pl_trace_set_origin(&trace->lines, call->start);
	if (shows_entries(trace)) {
		print_pending(trace);
		trace->pending = call;
	}
}

/* @sample is the one that ended @call, or NULL. */
static void print_ended(struct trace_sink *trace, const struct pl_traced_call *call, const struct pl_sample *sample)
{
	bool entry_is_printed = call->was_entered && shows_entries(trace) && call != trace->pending;

	if (call == trace->pending && sample)
		trace->pending = NULL;
	print_pending(trace);
	if (!sample)
		return;
	pl_trace_print_call(&trace->lines, call, task_of(trace, call->tid),
			    entry_is_printed || !call->start ? PL_LINE_CONTINUED : PL_LINE_WHOLE);
	pl_print_stack(&trace->lines.printer, sample);
}

static void name_thread(struct trace_sink *trace, struct pl_thread_counts *thread)
{
	if (thread->tid > 0)
		memcpy(thread->comm, task_of(trace, thread->tid)->comm, sizeof(thread->comm));
}

static void on_ended(void *data, const struct pl_traced_call *call)
{
	struct trace_sink *trace = data;
	const struct pl_sample *sample = call->end || pl_call_never_returns(call) ? &trace->item->sample : NULL;

	if (!pl_call_selection_keeps(trace->options.selection, call))
		return;
	if (trace->counts)
		name_thread(trace, pl_call_counts_add(trace->counts, call));
	if (trace->options.hide_calls)
		return;
	trace->printed++;
	if (is_json(trace))
		pl_trace_print_json_call(&trace->lines.printer, call, task_of(trace, call->tid), sample);
	else if (sample || call == trace->pending)
		print_ended(trace, call, sample);
}

static void take_event(struct trace_sink *trace, const struct pl_item *item, enum pl_trace_event kind)
{
	if (kind != PL_TRACE_OTHER &&
	    (trace->options.hide_calls || pl_call_selection_needs_exit(trace->options.selection)))
		return;
	trace->printed++;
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
	print_pending(trace);
	if (is_json(trace))
		pl_print_json_item(&trace->lines.printer, item);
	else
		pl_trace_print_loss(&trace->lines, item);
}

static bool take_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct trace_sink *trace = pl_container_of(sink, struct trace_sink, sink);

	if (item->kind == PL_ITEM_SAMPLE && item->sample.event->role == PL_ROLE_MAP) {
		print_pending(trace);
		return trace->plain->item(trace->plain, item, error);
	}
	trace->item = item;

	enum pl_trace_event kind = pl_calls_feed(trace->calls, item);

	if (kind == PL_TRACE_BEGIN)
		pl_trace_set_origin(&trace->lines, item->sample.time);
	else if (kind == PL_TRACE_SIGNAL || kind == PL_TRACE_TASK_EXIT ||
		 (kind == PL_TRACE_OTHER && item->kind == PL_ITEM_SAMPLE))
		take_event(trace, item, kind);
	else if (item->kind == PL_ITEM_LOST && item->count)
		take_loss(trace, item);
	trace->item = NULL;
	return pl_buffer_check(trace->lines.printer.out, error);
}

static bool flush(struct pl_sink *sink, GError **error)
{
	struct trace_sink *trace = pl_container_of(sink, struct trace_sink, sink);

	if (trace->options.is_watched && trace->pending &&
	    (s64)(pl_clock_now() - trace->pending->start) / 1000 > BLOCKED_MICROSECONDS)
		print_pending(trace);
	return trace->plain->flush(trace->plain, error);
}

static void print_counts(struct trace_sink *trace, u64 lost)
{
	g_autoptr(GList) threads = pl_call_counts_finish(trace->counts);

	for (const GList *at = threads; at; at = at->next)
		if (!((struct pl_thread_counts *)at->data)->comm[0])
			name_thread(trace, at->data);
	if (is_json(trace))
		pl_trace_print_json_counts(trace->lines.printer.out, threads);
	else
		pl_trace_print_counts(trace->lines.printer.out, threads, lost);
}

static bool finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct trace_sink *trace = pl_container_of(sink, struct trace_sink, sink);
	struct pl_summary of_lines = *summary;

	pl_calls_finish(trace->calls);
	if (trace->counts && trace->options.add_counts)
		trace->options.add_counts(trace->options.data, trace->counts);
	if (trace->counts)
		print_counts(trace, summary->lost);
	of_lines.events = trace->printed;
	return trace->plain->finish(trace->plain, &of_lines, error);
}

static void free_sink(struct pl_sink *sink)
{
	struct trace_sink *trace = pl_container_of(sink, struct trace_sink, sink);

	pl_sink_free(trace->plain);
	pl_calls_free(trace->calls);
	pl_call_counts_free(trace->counts);
	pl_buffer_clear(&trace->lines.label);
	g_free(trace);
}

struct pl_sink *pl_trace_sink_new(struct pl_buffer *out, struct pl_stream *stream,
				  const struct pl_trace_options *options)
{
	struct trace_sink *trace = g_new0(struct trace_sink, 1);

	trace->sink = (struct pl_sink){ take_item, flush, finish, free_sink };
	trace->options = *options;
	trace->lines = (struct pl_trace_lines){
		.printer = { .out = out, .stream = stream, .time_of_day = options->text.time_of_day },
		.colour = options->colour,
	};
	trace->calls = pl_calls_new(stream->catalog, on_entered, on_ended, trace);
	trace->counts = options->with_counts ? pl_call_counts_new() : NULL;
	trace->plain = pl_line_sink_new(out, stream, &options->text);
	return &trace->sink;
}
