#include "output/wall/history.h"

struct stack {
	size_t count;
	struct pl_frame frames[];
};

bool pl_stream_has_wall_time(const struct pl_stream *stream)
{
	return pl_catalog_has_wall(stream->catalog) && (!stream->keep || stream->scope);
}

bool pl_event_makes_history(const struct pl_event *event)
{
	return event->role == PL_ROLE_WALL || pl_event_is_wall_samples(event);
}

static bool is_span_mark(const struct pl_event *event)
{
	return event->role == PL_ROLE_SPAN_BEGIN || event->role == PL_ROLE_SPAN_END;
}

/* A state began with an event before the selected time, and a path leads through threads that are not selected. */
static bool keep(void *data, const struct pl_item *item)
{
	const struct pl_history *history = data;
	const struct pl_event *event = item->sample.event;

	if (pl_event_makes_history(event) || (history->span_name && is_span_mark(event)))
		return true;
	return history->keep(history->keep_data, item);
}

/* Addresses are left out, because each process has its own. A name's text is at one address. */
static guint hash_stack(const void *key)
{
	const struct stack *stack = key;
	guint hash = 0;

	for (size_t i = 0; i < stack->count; i++)
		hash = hash * 31 + g_direct_hash(stack->frames[i].symbol) + stack->frames[i].line;
	return hash;
}

static gboolean same_stack(const void *left, const void *right)
{
	const struct stack *one = left, *other = right;

	if (one->count != other->count)
		return false;
	for (size_t i = 0; i < one->count; i++) {
		const struct pl_frame *a = &one->frames[i], *b = &other->frames[i];

		if (a->symbol != b->symbol || a->dso != b->dso || a->file != b->file || a->line != b->line)
			return false;
	}
	return true;
}

static u32 stack_of(void *data, const struct pl_sample *sample)
{
	struct pl_history *history = data;
	size_t count;

	if (history->skips_stacks)
		return 0;

	const struct pl_frame *frames = pl_stacks_of_sample(history->stream->stacks, sample, &count);

	history->new_stack.length = 0;
	pl_put_binary(&history->new_stack, size_t, count);
	pl_put(&history->new_stack, frames, count * sizeof(*frames));

	u32 number = GPOINTER_TO_UINT(g_hash_table_lookup(history->stack_numbers, history->new_stack.data));

	if (!number) {
		struct stack *stack = g_memdup2(history->new_stack.data, history->new_stack.length);

		number = history->stacks->len;
		g_ptr_array_add(history->stacks, stack);
		g_hash_table_insert(history->stack_numbers, stack, GUINT_TO_POINTER(number));
	}
	return number;
}

const struct pl_frame *pl_history_stack(const struct pl_history *history, u32 stack, size_t *count)
{
	const struct stack *found = history->stacks->pdata[stack];

	*count = found->count;
	return found->frames;
}

static struct pl_life *life_of(struct pl_history *history, u32 number)
{
	while (history->lives->len <= number) {
		struct pl_life *life = g_new(struct pl_life, 1);

		*life = (struct pl_life){
			.number = history->lives->len,
			.stays = g_array_new(false, false, sizeof(struct pl_stay)),
			.samples = g_array_new(false, false, sizeof(struct pl_running_sample)),
			.open_spans = g_array_new(false, false, sizeof(u64)),
		};
		g_ptr_array_add(history->lives, life);
	}
	return history->lives->pdata[number];
}

static void free_life(void *data)
{
	struct pl_life *life = data;

	g_array_unref(life->stays);
	g_array_unref(life->samples);
	g_array_unref(life->open_spans);
	g_free(life);
}

static void take_interval(void *data, const struct pl_interval *interval)
{
	struct pl_history *history = data;
	struct pl_life *life = life_of(history, interval->life);
	const struct pl_stay stay = {
		.start = interval->start,
		.end = interval->end,
		.comm = g_string_chunk_insert_const(history->names, interval->comm),
		.waker_comm = g_string_chunk_insert_const(history->names, interval->waker.comm),
		.stack = interval->stack,
		.waker_life = interval->waker.life,
		.waker_tid = interval->waker.tid,
		.state = interval->state,
		.reason = interval->reason,
		.waker = interval->waker.kind,
		.has_gap = interval->has_gap,
	};

	life->pid = interval->pid;
	life->tid = interval->tid;
	g_array_append_val(life->stays, stay);
	life_of(history, stay.waker_life);

	const struct pl_life *quitter = g_hash_table_lookup(history->quitters, GINT_TO_POINTER(life->pid));

	if (quitter && quitter != life && pl_life_stay(life, 0)->start < quitter->quit_at)
		life->ended_by = quitter;
}

struct pl_history *pl_history_new(struct pl_stream *stream, const char *span_name)
{
	struct pl_history *history = g_new(struct pl_history, 1);

	*history = (struct pl_history){
		.stream = stream,
		.scope = stream->scope ? *stream->scope : (struct pl_scope){ .end = UINT64_MAX },
		.lives = g_ptr_array_new_with_free_func(free_life),
		.span_name = span_name,
		.spans = g_array_new(false, false, sizeof(struct pl_life_span)),
		.span_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.states = pl_thread_states_new(stream->catalog,
					       (struct pl_interval_handler){ take_interval, stack_of, history }),
		.quitters = g_hash_table_new(NULL, NULL),
		.names = g_string_chunk_new(1024),
		.stacks = g_ptr_array_new_with_free_func(g_free),
		.stack_numbers = g_hash_table_new(hash_stack, same_stack),
		.keep = stream->keep,
		.keep_data = stream->keep_data,
	};
	g_ptr_array_add(history->stacks, g_new0(struct stack, 1));
	if (stream->keep) {
		stream->keep = keep;
		stream->keep_data = history;
	}
	return history;
}

void pl_history_free(struct pl_history *history)
{
	if (!history)
		return;
	history->stream->keep = history->keep;
	history->stream->keep_data = history->keep_data;
	pl_thread_states_free(history->states);
	g_ptr_array_unref(history->lives);
	g_array_unref(history->spans);
	g_hash_table_unref(history->span_names);
	g_hash_table_unref(history->quitters);
	g_string_chunk_free(history->names);
	g_hash_table_unref(history->stack_numbers);
	g_ptr_array_unref(history->stacks);
	pl_buffer_clear(&history->new_stack);
	g_free(history);
}

static void take_sample(struct pl_history *history, struct pl_life *life, const struct pl_item *item)
{
	const struct pl_running_sample sample = { item->sample.time,
						  g_string_chunk_insert_const(history->names, item->task->comm),
						  stack_of(history, &item->sample) };

	g_array_append_val(life->samples, sample);
}

/* An end belongs to its thread's latest open span of that name. */
static void take_span_mark(struct pl_history *history, struct pl_life *life, const struct pl_sample *sample)
{
	const struct pl_value fields = pl_sample_fields(sample);
	GArray *open = life->open_spans;
	struct pl_value field;
	size_t length;

	if (!pl_value_find(&fields, "name", &field) || field.type->kind != PL_TYPE_STRING)
		return;

	const char *text = pl_value_text(&field, &length);
	char *name = g_strndup(text, length);
	bool is_wanted = strcmp(name, history->span_name) == 0;

	g_hash_table_add(history->span_names, name);
	if (is_wanted && sample->event->role == PL_ROLE_SPAN_BEGIN) {
		g_array_append_vals(open, &sample->time, 1);
	} else if (is_wanted && open->len) {
		const struct pl_life_span span = { life, g_array_index(open, u64, open->len - 1), sample->time };

		g_array_set_size(open, open->len - 1);
		if (span.start < span.end)
			g_array_append_val(history->spans, span);
	}
}

/* Where several threads call exit() at once, the first counts. */
static void take_quit(struct pl_history *history, struct pl_life *life, const struct pl_sample *sample)
{
	const struct pl_life *earlier = g_hash_table_lookup(history->quitters, GINT_TO_POINTER(sample->pid));

	if (earlier && life->stays->len && pl_life_stay(life, 0)->start < earlier->quit_at)
		return;
	life->quit_at = sample->time;
	g_hash_table_insert(history->quitters, GINT_TO_POINTER(sample->pid), life);
}

void pl_history_take(struct pl_history *history, const struct pl_item *item)
{
	const struct pl_event *event = item->sample.event;

	pl_thread_states_take(history->states, item);
	pl_note_dropped_waits(history->stream->notes, item);
	if (item->kind != PL_ITEM_SAMPLE)
		return;

	u32 life = pl_thread_states_life(history->states, item->sample.tid);

	if (life && pl_event_is_wall_samples(event))
		take_sample(history, life_of(history, life), item);
	else if (life && event->role == PL_ROLE_WALL && strcmp(event->name, "wall:quit") == 0)
		take_quit(history, life_of(history, life), &item->sample);
	else if (life && history->span_name && is_span_mark(event))
		take_span_mark(history, life_of(history, life), &item->sample);
}

void pl_history_finish(struct pl_history *history)
{
	pl_thread_states_finish(history->states);
	history->command = life_of(history, pl_thread_states_command(history->states))->number;
}

const struct pl_stay *pl_life_stay_before(const struct pl_life *life, u64 time)
{
	u32 low = 0, high = life->stays->len;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (pl_life_stay(life, middle)->start < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? pl_life_stay(life, low - 1) : NULL;
}

bool pl_history_select(const struct pl_history *history, const struct pl_life *life, struct pl_life_span *part)
{
	const struct pl_scope *scope = &history->scope;

	if (!life->stays->len || !pl_scope_has_thread(scope, life->pid, life->tid))
		return false;
	*part = (struct pl_life_span){ life, MAX(pl_life_stay(life, 0)->start, scope->start),
				       MIN(pl_life_stay(life, life->stays->len - 1)->end, scope->end) };
	return part->start < part->end;
}
