#include "output/timeline/wall_states.h"

#include "output/print/printer.h"
#include "stream/thread_states.h"

/* What is kept from the time that a thread leaves its CPU, until its next run has been drawn. */
struct wait {
	struct pl_buffer stack; /* as an argument; emptied by the slice that shows it */
	u64 arrow;
};

struct pl_wall_states {
	struct pl_timeline *timeline;
	struct pl_stream *stream;
	struct pl_thread_states *intervals;
	GHashTable *waits; /* by tid */
	struct pl_buffer arguments;
	u64 arrows;
};

static struct wait *wait_of(struct pl_wall_states *states, s32 tid)
{
	struct wait *wait = g_hash_table_lookup(states->waits, GINT_TO_POINTER(tid));

	if (!wait) {
		wait = g_new0(struct wait, 1);
		g_hash_table_insert(states->waits, GINT_TO_POINTER(tid), wait);
	}
	return wait;
}

static void free_wait(void *wait)
{
	pl_buffer_clear(&((struct wait *)wait)->stack);
	g_free(wait);
}

static u32 keep_stack(void *data, const struct pl_sample *sample)
{
	struct pl_wall_states *states = data;
	struct pl_buffer *stack = &wait_of(states, sample->tid)->stack;

	stack->length = 0;
	pl_put_text(stack, ",\"perf_stack\":");
	pl_print_json_stack(&(struct pl_printer){ .out = stack, .stream = states->stream }, sample);
	return 0;
}

/* Marks the wake-up on the waker's own track. Returns the arrow that starts there, or 0 when it has no track. */
static u64 start_arrow(struct pl_wall_states *states, const struct pl_interval *woken, u64 time)
{
	const struct pl_task *waker = pl_tasks_find(states->stream->tasks, woken->waker.tid);
	struct pl_timeline_mark mark = { .task = waker, .time = time, .arguments = &states->arguments };

	if (!waker || !woken->waker.life)
		return 0;
	pl_timeline_name_mark(&mark, "waker", woken->waker.kind == PL_WAKER_FORK ? "starts" : "wakes");
	mark.starts_arrow = ++states->arrows;
	states->arguments.length = 0;
	pl_put_text(&states->arguments, ",\"tid\":");
	pl_put_signed(&states->arguments, woken->tid);
	pl_timeline_instant(states->timeline, &mark);
	return mark.starts_arrow;
}

static void put_waker(struct pl_buffer *out, const struct pl_waker *waker)
{
	if (waker->kind == PL_WAKER_NONE)
		return;
	pl_put_text(out, ",\"woken_by\":");
	pl_put_json_text(out, pl_waker_kind_name(waker->kind));
	if (!waker->tid && !*waker->comm)
		return;
	pl_put_text(out, ",\"waker_tid\":");
	pl_put_signed(out, waker->tid);
	pl_put_text(out, ",\"waker_comm\":");
	pl_put_json_text(out, waker->comm);
}

static void describe(struct pl_buffer *out, const struct pl_interval *interval, struct wait *wait)
{
	out->length = 0;
	if (interval->state == PL_THREAD_RUNNING && interval->cpu != PL_NO_CPU) {
		pl_put_text(out, ",\"cpu\":");
		pl_put_unsigned(out, interval->cpu);
	}
	put_waker(out, &interval->waker);
	if (interval->has_gap)
		pl_put_text(out, PL_TIMELINE_LOST_MEANWHILE);
	if (interval->state != PL_THREAD_RUNNING)
		pl_put(out, wait->stack.data, wait->stack.length);
	wait->stack.length = 0;
}

static void draw_interval(void *data, const struct pl_interval *interval)
{
	struct pl_wall_states *states = data;
	const struct pl_scope *scope = states->stream->scope;
	struct wait *wait = wait_of(states, interval->tid);
	struct pl_timeline_mark mark = {
		.task = pl_tasks_find(states->stream->tasks, interval->tid),
		.time = scope ? MIN(interval->end, scope->end) : interval->end,
		.arguments = &states->arguments,
	};
	char name[32];

	if (!mark.task || (scope && !pl_scope_has_thread(scope, interval->pid, interval->tid)))
		return;
	g_strlcpy(name, pl_thread_state_name(interval->state), sizeof(name));
	if (interval->state == PL_THREAD_BLOCKED) {
		g_snprintf(name, sizeof(name), "blocked: %s", pl_wait_reason_name(interval->reason));
		wait->arrow = start_arrow(states, interval, interval->end);
	} else if (interval->state == PL_THREAD_RUNNABLE && !wait->arrow) {
		wait->arrow = start_arrow(states, interval, interval->start);
	} else if (interval->state == PL_THREAD_RUNNING) {
		mark.ends_arrow = wait->arrow;
	}
	pl_timeline_name_mark(&mark, "state", name);
	describe(&states->arguments, interval, wait);
	pl_timeline_state(states->timeline, interval->start, &mark);
	if (interval->state == PL_THREAD_RUNNING)
		g_hash_table_remove(states->waits, GINT_TO_POINTER(interval->tid));
}

struct pl_wall_states *pl_wall_states_new(struct pl_timeline *timeline, struct pl_stream *stream)
{
	if (stream->keep && !stream->scope) {
		pl_note(stream->notes,
			"the timeline has no thread states, which need all of a thread's events: use no --event or --filter");
		return NULL;
	}

	struct pl_wall_states *states = g_new0(struct pl_wall_states, 1);

	states->timeline = timeline;
	states->stream = stream;
	states->intervals = pl_thread_states_new(stream->catalog,
						 (struct pl_interval_handler){ draw_interval, keep_stack, states });
	states->waits = g_hash_table_new_full(NULL, NULL, NULL, free_wait);
	return states;
}

void pl_wall_states_free(struct pl_wall_states *states)
{
	if (!states)
		return;
	pl_thread_states_free(states->intervals);
	g_hash_table_unref(states->waits);
	pl_buffer_clear(&states->arguments);
	g_free(states);
}

void pl_wall_states_feed(struct pl_wall_states *states, const struct pl_item *item)
{
	pl_thread_states_take(states->intervals, item);
	pl_note_dropped_waits(states->stream->notes, item);
}

void pl_wall_states_finish(struct pl_wall_states *states)
{
	pl_thread_states_finish(states->intervals);
}
