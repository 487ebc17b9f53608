#include "systrace/calls.h"

#include "base/buffer.h"

enum field {
	SEQUENCE,
	NUMBER,
	ABI,
	DATA,
	ARGS,
	RESULT,
	START,
	FIELD_COUNT,
};

#define IDENTITY (1 << SEQUENCE | 1 << NUMBER | 1 << ABI)

static const char *const field_names[FIELD_COUNT] = { "sequence", "number", "abi", "data", "args", "result", "start" };

static const struct {
	const char *name;
	enum pl_trace_event kind;
	unsigned int fields;
} trace_events[] = {
	{ "probelet:sys_enter", PL_TRACE_ENTRY, IDENTITY | 1 << ARGS },
	{ "probelet:sys_enter_data", PL_TRACE_ENTRY, IDENTITY | 1 << ARGS | 1 << DATA },
	{ "probelet:sys_exit", PL_TRACE_EXIT, IDENTITY | 1 << RESULT },
	{ "probelet:sys_exit_data", PL_TRACE_EXIT, IDENTITY | 1 << RESULT | 1 << DATA },
	{ "probelet:syscall", PL_TRACE_WHOLE, IDENTITY | 1 << ARGS | 1 << RESULT | 1 << START | 1 << DATA },
	{ "probelet:trace_begin", PL_TRACE_BEGIN, 0 },
	{ "probelet:signal", PL_TRACE_SIGNAL, 0 },
	{ "probelet:task_exit", PL_TRACE_TASK_EXIT, 0 },
};

struct layout {
	enum pl_trace_event kind;
	struct pl_member fields[FIELD_COUNT];
};

struct thread {
	struct pl_traced_call call;
	bool in_call;
	u32 sequence;
	struct pl_buffer entry_data;
};

struct pl_calls {
	pl_call_fn entered;
	pl_call_fn ended;
	void *data;
	struct layout *layouts; /* by event index */
	GHashTable *threads;	/* tid to struct thread */
	struct thread *recent;
};

static bool find_field(const struct pl_event *event, enum field field, struct pl_member *found)
{
	if (!pl_type_find(event->fields, field_names[field], found))
		return false;
	if (field == DATA)
		return found->type->kind == PL_TYPE_SEQUENCE;
	return field == ARGS ? found->type->kind == PL_TYPE_ARRAY : pl_type_is_integer(found->type);
}

static struct layout layout_of(const struct pl_event *event)
{
	struct layout layout = { PL_TRACE_OTHER };

	if (event->role != PL_ROLE_TRACE || !event->fields)
		return layout;
	for (size_t i = 0; i < G_N_ELEMENTS(trace_events); i++) {
		if (!g_str_equal(event->name, trace_events[i].name))
			continue;
		layout.kind = trace_events[i].kind;
		for (int field = 0; field < FIELD_COUNT; field++)
			if (trace_events[i].fields & 1 << field && !find_field(event, field, &layout.fields[field]))
				layout.kind = PL_TRACE_OTHER;
	}
	return layout;
}

enum pl_trace_event pl_trace_event_of(const struct pl_event *event)
{
	return layout_of(event).kind;
}

const char *pl_call_name(const struct pl_syscall *syscall, s32 number, char spare[PL_CALL_NAME_SIZE])
{
	if (syscall)
		return syscall->name;
	g_snprintf(spare, PL_CALL_NAME_SIZE, "syscall_%d", number);
	return spare;
}

static void free_thread(void *data)
{
	struct thread *thread = data;

	pl_buffer_clear(&thread->entry_data);
	g_free(thread);
}

struct pl_calls *pl_calls_new(const struct pl_catalog *catalog, pl_call_fn entered, pl_call_fn ended, void *data)
{
	struct pl_calls *calls = g_new0(struct pl_calls, 1);

	calls->entered = entered;
	calls->ended = ended;
	calls->data = data;
	calls->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
	calls->layouts = g_new(struct layout, catalog->events->len);
	for (u32 i = 0; i < catalog->events->len; i++)
		calls->layouts[i] = layout_of(pl_catalog_event(catalog, i));
	return calls;
}

void pl_calls_free(struct pl_calls *calls)
{
	if (!calls)
		return;
	g_hash_table_unref(calls->threads);
	g_free(calls->layouts);
	g_free(calls);
}

static inline u64 number_field(const struct layout *layout, const struct pl_sample *sample, enum field field)
{
	struct pl_value fields = pl_sample_fields(sample);
	struct pl_value value = pl_value_member(&fields, &layout->fields[field]);

	return pl_value_int(&value);
}

static struct pl_cursor bytes_field(const struct layout *layout, const struct pl_sample *sample, enum field field)
{
	struct pl_value fields = pl_sample_fields(sample);
	struct pl_value value = pl_value_member(&fields, &layout->fields[field]);
	size_t size = 0;
	const u8 *bytes = value.type ? pl_value_bytes(&value, &size) : NULL;

	return pl_cursor_over(bytes, size);
}

/* Fills in what an entry or an exit says of its call. */
static void identify(const struct pl_calls *calls, const struct layout *layout, const struct pl_sample *sample,
		     struct pl_traced_call *call)
{
	u64 abi = number_field(layout, sample, ABI);

	*call = (struct pl_traced_call){ .pid = sample->pid, .tid = sample->tid, .cpu = sample->cpu };
	call->number = (s32)number_field(layout, sample, NUMBER);
	if (abi < PL_ABI_COUNT) {
		call->abi = abi;
		call->syscall = pl_syscall_by_number(abi, call->number);
	}
	if (layout->kind == PL_TRACE_EXIT)
		return;

	struct pl_cursor args = bytes_field(layout, sample, ARGS);

	call->has_args = pl_cursor_left(&args) == sizeof(call->args);
	if (call->has_args)
		memcpy(call->args, args.at, sizeof(call->args));
}

static struct thread *find_thread(struct pl_calls *calls, s32 tid)
{
	if (!calls->recent || calls->recent->call.tid != tid)
		calls->recent = g_hash_table_lookup(calls->threads, GINT_TO_POINTER(tid));
	return calls->recent;
}

static void end_call(struct pl_calls *calls, struct thread *thread)
{
	if (thread && thread->in_call) {
		thread->in_call = false;
		calls->ended(calls->data, &thread->call);
	}
}

static void forget_thread(struct pl_calls *calls, s32 tid)
{
	end_call(calls, find_thread(calls, tid));
	g_hash_table_remove(calls->threads, GINT_TO_POINTER(tid));
	calls->recent = NULL;
}

static void take_entry(struct pl_calls *calls, const struct layout *layout, const struct pl_sample *sample)
{
	struct thread *thread = find_thread(calls, sample->tid);
	struct pl_cursor data = bytes_field(layout, sample, DATA);

	if (!thread) {
		thread = g_new0(struct thread, 1);
		g_hash_table_insert(calls->threads, GINT_TO_POINTER(sample->tid), thread);
	}
	end_call(calls, thread);
	identify(calls, layout, sample, &thread->call);
	thread->call.start = sample->time;
	thread->sequence = number_field(layout, sample, SEQUENCE);
	thread->entry_data.length = 0;
	pl_put(&thread->entry_data, data.at, pl_cursor_left(&data));
	thread->call.entry_data = pl_cursor_over(thread->entry_data.data, thread->entry_data.length);
	thread->in_call = true;
	if (pl_call_never_returns(&thread->call)) {
		end_call(calls, thread);
	} else if (calls->entered) {
		thread->call.was_entered = true;
		calls->entered(calls->data, &thread->call);
	}
}

static bool awaits(const struct thread *thread, u32 sequence, s32 number)
{
	return thread && thread->in_call && thread->sequence == sequence && thread->call.number == number;
}

/* A thread that execs takes over the id of its process's first thread. */
static struct thread *find_execing_thread(struct pl_calls *calls, const struct pl_traced_call *exit, u32 sequence)
{
	GHashTableIter iter;
	void *value;

	if (!exit->syscall || !(exit->syscall->classes & PL_CLASS_EXEC))
		return NULL;
	g_hash_table_iter_init(&iter, calls->threads);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		struct thread *thread = value;

		if (thread->call.pid == exit->pid && awaits(thread, sequence, exit->number))
			return thread;
	}
	return NULL;
}

static void take_result(const struct layout *layout, const struct pl_sample *sample, struct pl_traced_call *call)
{
	call->end = MAX(sample->time, call->start);
	call->result = (s64)number_field(layout, sample, RESULT);
	call->exit_data = bytes_field(layout, sample, DATA);
}

static void take_exit(struct pl_calls *calls, const struct layout *layout, const struct pl_sample *sample)
{
	struct thread *thread = find_thread(calls, sample->tid);
	u32 sequence = number_field(layout, sample, SEQUENCE);
	struct pl_traced_call alone;

	if (layout->kind == PL_TRACE_EXIT && awaits(thread, sequence, (s32)number_field(layout, sample, NUMBER))) {
		take_result(layout, sample, &thread->call);
		end_call(calls, thread);
		return;
	}
	end_call(calls, thread);
	identify(calls, layout, sample, &alone);
	thread = find_execing_thread(calls, &alone, sequence);
	if (thread) {
		take_result(layout, sample, &thread->call);
		forget_thread(calls, thread->call.tid);
		return;
	}
	if (layout->kind == PL_TRACE_WHOLE)
		alone.start = number_field(layout, sample, START);
	take_result(layout, sample, &alone);
	calls->ended(calls->data, &alone);
}

enum pl_trace_event pl_calls_feed(struct pl_calls *calls, const struct pl_item *item)
{
	if (item->kind != PL_ITEM_SAMPLE)
		return PL_TRACE_OTHER;

	const struct layout *layout = &calls->layouts[item->sample.event->index];

	if (layout->kind == PL_TRACE_ENTRY)
		take_entry(calls, layout, &item->sample);
	else if (layout->kind == PL_TRACE_EXIT || layout->kind == PL_TRACE_WHOLE)
		take_exit(calls, layout, &item->sample);
	else if (layout->kind == PL_TRACE_TASK_EXIT)
		forget_thread(calls, item->sample.tid);
	return layout->kind;
}

static int compare_starts(const void *a, const void *b)
{
	const struct pl_traced_call *first = &((const struct thread *)a)->call;
	const struct pl_traced_call *second = &((const struct thread *)b)->call;

	if (first->start != second->start)
		return first->start < second->start ? -1 : 1;
	return first->tid < second->tid ? -1 : 1;
}

void pl_calls_finish(struct pl_calls *calls)
{
	g_autoptr(GList) threads = g_list_sort(g_hash_table_get_values(calls->threads), compare_starts);

	for (const GList *at = threads; at; at = at->next)
		end_call(calls, at->data);
}
