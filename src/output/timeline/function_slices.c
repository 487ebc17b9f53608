#include "output/timeline/function_slices.h"

#include "output/print/printer.h"
#include "stream/call_trees.h"

/* A track takes this many levels of a tree. That leaves a thread's track room for other slices. */
#define TRACK_DEPTH 128
#define TRACKS_PER_TREE (PL_MAX_CALL_DEPTH / TRACK_DEPTH + 1)

struct pl_function_slices {
	struct pl_timeline *timeline;
	struct pl_stream *stream;
	struct pl_call_trees *trees;
	struct pl_buffer arguments; /* of the call that ends */
};

/* A goroutine moves between threads, and many tasks have the id 0. */
static bool has_own_track(const struct pl_function_call *call)
{
	return call->goroutine || !call->task.tid || call->depth >= TRACK_DEPTH;
}

static u64 own_track(const struct pl_function_call *call)
{
	return call->tree->number * TRACKS_PER_TREE + call->depth / TRACK_DEPTH;
}

static struct pl_timeline_mark mark_of(const struct pl_function_call *call, u64 time, const struct pl_buffer *arguments)
{
	return (struct pl_timeline_mark){
		.task = &call->task,
		.category = "function",
		.name = call->function,
		.name_length = strlen(call->function),
		.time = time,
		.arguments = arguments,
	};
}

static void enter(void *data, struct pl_function_call *call, const struct pl_item *item)
{
	struct pl_function_slices *slices = data;
	struct pl_printer printer = { .out = &call->note, .stream = slices->stream };
	struct pl_timeline_mark mark = mark_of(call, call->start, &call->note);

	pl_print_json_payload(&printer, &item->sample);
	if (pl_sample_has_stack(&item->sample)) {
		pl_put_text(&call->note, ",\"perf_stack\":");
		pl_print_json_stack(&printer, &item->sample);
	}
	if (has_own_track(call))
		pl_timeline_side_edge(slices->timeline, own_track(call), true, &mark);
	else
		pl_timeline_open(slices->timeline, &mark);
}

static void describe_end(struct pl_function_slices *slices, const struct pl_function_call *call)
{
	struct pl_buffer *out = &slices->arguments;
	struct pl_printer printer = { .out = out, .stream = slices->stream, .pid = call->task.pid };
	bool is_followed_by_timeline = call->tree && !has_own_track(call);

	out->length = 0;
	if (!call->tree)
		pl_put(out, call->note.data, call->note.length);
	if (call->result.type) {
		pl_put_text(out, ",\"result\":");
		pl_print_json_value(&printer, &call->result);
	}
	if (!call->tree && pl_function_call_is_timed(call)) {
		pl_put_text(out, ",\"duration\":");
		pl_put_unsigned(out, call->end - call->start);
	}
	if (call->how != PL_CALL_RETURNED)
		pl_put_text(out, PL_TIMELINE_UNFINISHED);
	if (call->lost_meanwhile && !is_followed_by_timeline)
		pl_put_text(out, PL_TIMELINE_LOST_MEANWHILE);
}

static void end(void *data, struct pl_function_call *call)
{
	struct pl_function_slices *slices = data;
	struct pl_timeline_mark mark = mark_of(call, call->end, &slices->arguments);

	/* The track keeps the name that the thread has now. */
	if (call->task.tid)
		mark.task = pl_tasks_find(slices->stream->tasks, call->task.tid) ?: mark.task;
	describe_end(slices, call);
	/* One that left its tree has had its slice, and only its return is news. */
	if (!call->tree) {
		if (call->how == PL_CALL_RETURNED)
			pl_timeline_instant(slices->timeline, &mark);
		return;
	}
	if (has_own_track(call)) {
		pl_timeline_side_edge(slices->timeline, own_track(call), false, &mark);
		return;
	}
	if (!pl_timeline_close(slices->timeline, &mark))
		pl_timeline_instant(slices->timeline, &mark);
}

struct pl_function_slices *pl_function_slices_new(struct pl_timeline *timeline, struct pl_stream *stream)
{
	if (!pl_catalog_has_calls(stream->catalog, NULL))
		return NULL;

	struct pl_function_slices *slices = g_new(struct pl_function_slices, 1);

	*slices = (struct pl_function_slices){
		.timeline = timeline,
		.stream = stream,
		.trees = pl_call_trees_new(stream->catalog, NULL, (struct pl_call_handlers){ enter, end, slices }),
	};
	return slices;
}

void pl_function_slices_free(struct pl_function_slices *slices)
{
	if (!slices)
		return;
	pl_call_trees_free(slices->trees);
	pl_buffer_clear(&slices->arguments);
	g_free(slices);
}

bool pl_function_slices_feed(struct pl_function_slices *slices, const struct pl_item *item)
{
	return pl_call_trees_feed(slices->trees, item);
}

void pl_function_slices_finish(struct pl_function_slices *slices)
{
	pl_call_trees_finish(slices->trees);
}
