#include "stream/thread_states.h"

enum change {
	NO_CHANGE,
	BEGIN,
	END,
	RUN,
	BLOCK,
	PREEMPT,
	WAKE,
	EXIT,
	SAMPLE
};

/* What one of the catalog's events means, and where its fields are. A member without a type is none. */
struct layout {
	enum change change;
	struct pl_member scope, cpu_time, reason, by, waker_pid, waker_tid, waker_comm;
};

struct thread {
	struct pl_interval open; /* its end is not known yet */
	bool has_state;		 /* false for a thread that is known only by its name */
	bool is_exiting;
	u64 last_seen;
	u64 cpu_time; /* the kernel's count, when it last left a CPU */
	u64 losses;   /* their number when the interval began */
	/* A wake-up can overtake the event of the block that it ends. */
	struct pl_waker early_waker;
	char comm[sizeof(((struct pl_task *)0)->comm)];
};

struct pl_thread_states {
	struct pl_interval_handler handler;
	struct layout *layouts; /* by event */
	GHashTable *threads;	/* struct thread, by tid */
	enum pl_wall_scope scope;
	u64 begin, end; /* 0 until their events */
	u64 now;
	u64 losses;
	u32 lives, command;
};

#define NAME_OF(upper, lower) #lower,

const char *pl_thread_state_name(enum pl_thread_state state)
{
	return (const char *const[]){ "running", "runnable", "blocked" }[state];
}

const char *pl_wait_reason_name(enum pl_wait_reason reason)
{
	return (const char *const[]){ PL_WAIT_REASONS(NAME_OF) }[reason];
}

const char *pl_waker_kind_name(enum pl_waker_kind kind)
{
	return (const char *const[]){ PL_WAKER_KINDS(NAME_OF) }[kind];
}

bool pl_catalog_has_wall(const struct pl_catalog *catalog)
{
	for (u32 i = 0; i < catalog->events->len; i++)
		if (pl_catalog_event(catalog, i)->role == PL_ROLE_WALL)
			return true;
	return false;
}

bool pl_event_is_wall_samples(const struct pl_event *event)
{
	return pl_event_is_profile(event) && strcmp(event->name, PL_WALL_SAMPLES) == 0;
}

void pl_note_dropped_waits(struct pl_notes *notes, const struct pl_item *item)
{
	if (item->kind == PL_ITEM_FILTERED && item->sample.event && item->sample.event->role == PL_ROLE_WALL)
		pl_note(notes, "drop_events() has discarded some waits, whose time counts as running; "
			       "'report --span' explains the requests that were kept");
}

static struct pl_member field_of(const struct pl_event *event, const char *name, bool is_text)
{
	struct pl_member found;

	if (!pl_type_find(event->fields, name, &found))
		return (struct pl_member){ 0 };
	if (is_text ? found.type->kind != PL_TYPE_CHARS : !pl_type_is_integer(found.type))
		return (struct pl_member){ 0 };
	return found;
}

static struct layout layout_of(const struct pl_event *event)
{
	static const char *const names[] = {
		[BEGIN] = "wall:begin",	    [END] = "wall:end",	  [RUN] = "wall:run",	[BLOCK] = "wall:block",
		[PREEMPT] = "wall:preempt", [WAKE] = "wall:wake", [EXIT] = "wall:exit",
	};

	if (pl_event_is_wall_samples(event))
		return (struct layout){ .change = SAMPLE };
	for (enum change change = BEGIN; change <= EXIT; change++)
		if (event->role == PL_ROLE_WALL && event->fields && strcmp(event->name, names[change]) == 0)
			return (struct layout){ change,
						field_of(event, "scope", false),
						field_of(event, "cpu_time", false),
						field_of(event, "reason", false),
						field_of(event, "by", false),
						field_of(event, "waker_pid", false),
						field_of(event, "waker_tid", false),
						field_of(event, "waker_comm", true) };
	return (struct layout){ NO_CHANGE };
}

struct pl_thread_states *pl_thread_states_new(const struct pl_catalog *catalog, struct pl_interval_handler handler)
{
	struct pl_thread_states *states = g_new(struct pl_thread_states, 1);

	*states = (struct pl_thread_states){
		.handler = handler,
		.layouts = g_new(struct layout, catalog->events->len),
		.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.scope = PL_WALL_OF_THREADS,
	};
	for (u32 i = 0; i < catalog->events->len; i++)
		states->layouts[i] = layout_of(pl_catalog_event(catalog, i));
	return states;
}

void pl_thread_states_free(struct pl_thread_states *states)
{
	if (!states)
		return;
	g_hash_table_unref(states->threads);
	g_free(states->layouts);
	g_free(states);
}

static struct thread *find_thread(const struct pl_thread_states *states, s32 tid)
{
	return g_hash_table_lookup(states->threads, GINT_TO_POINTER(tid));
}

u32 pl_thread_states_life(const struct pl_thread_states *states, s32 tid)
{
	const struct thread *thread = find_thread(states, tid);

	return thread ? thread->open.life : 0;
}

u32 pl_thread_states_command(const struct pl_thread_states *states)
{
	return states->command;
}

static struct thread *thread_of(struct pl_thread_states *states, const struct pl_item *item)
{
	struct thread *thread = find_thread(states, item->sample.tid);

	if (!thread) {
		thread = g_new0(struct thread, 1);
		thread->open = (struct pl_interval){ ++states->lives, item->sample.pid, item->sample.tid,
						     .comm = thread->comm };
		g_hash_table_insert(states->threads, GINT_TO_POINTER(item->sample.tid), thread);
	}
	memcpy(thread->comm, item->task->comm, sizeof(thread->comm));
	return thread;
}

static void close_interval(struct pl_thread_states *states, struct thread *thread, u64 end)
{
	thread->open.end = end;
	thread->open.has_gap |= thread->losses != states->losses;
	if (thread->has_state && end > thread->open.start)
		states->handler.take(states->handler.data, &thread->open);
}

/* Ends the open interval, and starts the next with the same stack. */
static void enter(struct pl_thread_states *states, struct thread *thread, enum pl_thread_state state, u64 time)
{
	struct pl_interval *open = &thread->open;

	close_interval(states, thread, time);
	thread->has_state = true;
	thread->losses = states->losses;
	*open = (struct pl_interval){ open->life,
				      open->pid,
				      open->tid,
				      open->comm,
				      time,
				      .state = state,
				      .reason = PL_WAIT_UNKNOWN,
				      .cpu = PL_NO_CPU,
				      .stack = open->stack };
}

/*
 * Says what state the thread must have been in until now. One that was there before the recording has been in it since
 * the beginning.
 */
static void expect(struct pl_thread_states *states, struct thread *thread, enum pl_thread_state state)
{
	bool was_there = states->begin && states->scope != PL_WALL_OF_COMMAND;

	if (!thread->has_state) {
		enter(states, thread, state, was_there ? states->begin : states->now);
		thread->losses = 0;
	}
	thread->open.has_gap |= thread->open.state != state;
}

static void end_life(struct pl_thread_states *states, struct thread *thread, u64 time)
{
	close_interval(states, thread, time);
	g_hash_table_remove(states->threads, GINT_TO_POINTER(thread->open.tid));
}

static u64 number_in(const struct pl_sample *sample, const struct pl_member *field)
{
	const struct pl_value fields = pl_sample_fields(sample);
	const struct pl_value value = pl_value_member(&fields, field);

	return field->type ? pl_value_int(&value) : 0;
}

static struct pl_waker read_waker(struct pl_thread_states *states, const struct pl_sample *sample,
				  const struct layout *layout)
{
	u64 kind = number_in(sample, &layout->by);
	struct pl_waker waker = { .kind = kind < PL_WAKER_KIND_COUNT ? kind : PL_WAKER_NONE,
				  .pid = (s32)number_in(sample, &layout->waker_pid),
				  .tid = (s32)number_in(sample, &layout->waker_tid) };
	struct thread *thread = find_thread(states, waker.tid);

	if (layout->waker_comm.type) {
		const struct pl_value fields = pl_sample_fields(sample);
		const struct pl_value comm = pl_value_member(&fields, &layout->waker_comm);
		size_t length;
		const char *text = pl_value_text(&comm, &length);

		memcpy(waker.comm, text, MIN(length, sizeof(waker.comm) - 1));
	}
	if (thread && waker.kind != PL_WAKER_OUTSIDER) {
		waker.life = thread->open.life;
		thread->last_seen = states->now;
	}
	return waker;
}

static void take_wake(struct pl_thread_states *states, const struct pl_item *item, const struct layout *layout)
{
	const struct pl_waker waker = read_waker(states, &item->sample, layout);
	struct thread *thread = find_thread(states, item->sample.tid);

	/* The id is in use again, so its last owner's end was missed. */
	if (thread && waker.kind == PL_WAKER_FORK)
		end_life(states, thread, thread->last_seen);
	thread = thread_of(states, item);
	thread->last_seen = states->now;
	if (waker.kind != PL_WAKER_FORK) {
		if (thread->has_state && thread->open.state != PL_THREAD_BLOCKED) {
			thread->early_waker = waker;
			return;
		}
		expect(states, thread, PL_THREAD_BLOCKED);
	}
	thread->open.waker = waker;
	enter(states, thread, PL_THREAD_RUNNABLE, states->now);
	thread->open.waker = waker;
}

static void take_run(struct pl_thread_states *states, struct thread *thread, u32 cpu, u64 time)
{
	struct pl_interval *open = &thread->open;

	if (states->scope == PL_WALL_OF_COMMAND && !states->command)
		states->command = open->life;
	/* An exec says it again. */
	if (thread->has_state && open->state == PL_THREAD_RUNNING)
		return;
	if (open->state == PL_THREAD_BLOCKED && thread->early_waker.kind && thread->losses == states->losses) {
		open->state = PL_THREAD_RUNNABLE;
		open->waker = thread->early_waker;
	}
	expect(states, thread, PL_THREAD_RUNNABLE);
	enter(states, thread, PL_THREAD_RUNNING, time);
	thread->early_waker.kind = PL_WAKER_NONE;
	open->cpu = cpu;
	open->stack = 0;
}

/* The thread leaves its CPU. If the event of its getting one is missing, the time that it has used says when. */
static void end_running(struct pl_thread_states *states, struct thread *thread, const struct pl_sample *sample)
{
	u64 cpu_time = number_in(sample, &states->layouts[sample->event->index].cpu_time);

	if (thread->has_state && thread->open.state != PL_THREAD_RUNNING) {
		u64 used = MIN(cpu_time - thread->cpu_time, states->now - thread->open.start);
		bool saw_losses = thread->losses != states->losses;

		take_run(states, thread, sample->cpu, states->now - used);
		thread->open.has_gap = saw_losses;
	}
	thread->cpu_time = cpu_time;
	expect(states, thread, PL_THREAD_RUNNING);
	thread->open.cpu = sample->cpu;
}

static void leave_cpu(struct pl_thread_states *states, struct thread *thread, const struct pl_sample *sample,
		      enum pl_thread_state state)
{
	const struct pl_interval_handler *handler = &states->handler;
	u64 reason = number_in(sample, &states->layouts[sample->event->index].reason);

	end_running(states, thread, sample);
	enter(states, thread, state, states->now);
	thread->open.reason = reason < PL_WAIT_REASON_COUNT ? reason : PL_WAIT_OTHER;
	thread->open.stack = handler->stack_of ? handler->stack_of(handler->data, sample) : 0;
}

static void take_begin(struct pl_thread_states *states, u64 scope)
{
	if (states->begin)
		return;
	states->begin = states->now;
	states->scope = scope <= PL_WALL_OF_MACHINE ? scope : PL_WALL_OF_THREADS;
	if (states->scope != PL_WALL_OF_PROCESSES)
		g_hash_table_remove_all(states->threads);
}

/* The only sign of a thread that was there before the recording, and has not left its CPU since. */
static void take_sample(struct pl_thread_states *states, const struct pl_item *item)
{
	struct thread *thread = find_thread(states, item->sample.tid);

	if (!states->begin || states->scope == PL_WALL_OF_COMMAND || (thread && thread->has_state))
		return;
	/* With -a, an interrupt that lands on probelet is sampled too, and nothing says when that leaves its CPU. */
	if (!thread && states->scope != PL_WALL_OF_THREADS)
		return;
	thread = thread_of(states, item);
	expect(states, thread, PL_THREAD_RUNNING);
	thread->open.cpu = item->sample.cpu;
}

static void take_change(struct pl_thread_states *states, const struct pl_item *item, enum change change)
{
	struct thread *thread = thread_of(states, item);

	thread->last_seen = states->now;
	if (change == RUN) {
		take_run(states, thread, item->sample.cpu, states->now);
	} else if (change == EXIT) {
		end_running(states, thread, &item->sample);
		end_life(states, thread, states->now);
	} else {
		leave_cpu(states, thread, &item->sample, change == BLOCK ? PL_THREAD_BLOCKED : PL_THREAD_RUNNABLE);
	}
}

static void take_event(struct pl_thread_states *states, const struct pl_item *item)
{
	const struct layout *layout = &states->layouts[item->sample.event->index];

	if (layout->change == NO_CHANGE || states->end)
		return;
	if (layout->change == BEGIN)
		take_begin(states, number_in(&item->sample, &layout->scope));
	if (layout->change == END)
		states->end = states->now;
	/* Those two have the id 0, as has every task outside the pid namespace. */
	if (item->sample.tid <= 0 || layout->change == BEGIN || layout->change == END)
		return;
	if (layout->change == SAMPLE)
		take_sample(states, item);
	else if (layout->change == WAKE)
		take_wake(states, item, layout);
	else
		take_change(states, item, layout->change);
}

/* A thread that calls exec takes the id of its process. To the intervals, it ends and starts a main thread. */
static void take_exec(struct pl_thread_states *states, const struct pl_item *item)
{
	GHashTableIter each;
	void *value;
	struct pl_waker caller = { 0 };

	for (g_hash_table_iter_init(&each, states->threads); g_hash_table_iter_next(&each, NULL, &value);) {
		struct thread *thread = value;

		if (thread->open.pid == item->sample.pid && thread->open.tid != item->sample.pid) {
			/* The others have been killed by now. */
			if (!thread->is_exiting)
				caller = (struct pl_waker){ PL_WAKER_FORK, thread->open.pid, thread->open.tid,
							    .life = thread->open.life };
			thread->is_exiting = true;
			thread->last_seen = states->now;
		}
	}
	if (!caller.life || !states->begin)
		return;

	struct thread *main_thread = thread_of(states, item);

	main_thread->is_exiting = false;
	enter(states, main_thread, PL_THREAD_RUNNING, states->now);
	main_thread->open.cpu = item->sample.cpu;
	main_thread->open.waker = caller;
}

static void take_task_record(struct pl_thread_states *states, const struct pl_item *item)
{
	struct thread *thread = find_thread(states, item->sample.tid);

	if (item->sample.tid <= 0)
		return;
	if (item->kind == PL_ITEM_COMM && item->comm.is_exec)
		take_exec(states, item);
	if (item->kind != PL_ITEM_EXIT) {
		if (!states->begin || (thread && item->kind == PL_ITEM_COMM))
			thread_of(states, item);
	} else if (thread && !states->begin && !thread->has_state) {
		end_life(states, thread, states->now);
	} else if (thread) {
		thread->is_exiting = true;
		thread->last_seen = states->now;
	}
}

void pl_thread_states_take(struct pl_thread_states *states, const struct pl_item *item)
{
	/* A damaged file may go back in time, and an interval must not. */
	if (!states->end)
		states->now = MAX(states->now, item->sample.time);
	if (item->kind == PL_ITEM_SAMPLE)
		take_event(states, item);
	else if (item->kind == PL_ITEM_COMM || item->kind == PL_ITEM_FORK || item->kind == PL_ITEM_EXIT)
		take_task_record(states, item);
	else if (item->kind == PL_ITEM_LOST)
		states->losses++;
}

static int compare_lives(const void *left, const void *right)
{
	const struct thread *a = left, *b = right;

	return (a->open.life > b->open.life) - (a->open.life < b->open.life);
}

void pl_thread_states_finish(struct pl_thread_states *states)
{
	g_autoptr(GList) threads = g_list_sort(g_hash_table_get_values(states->threads), compare_lives);

	for (const GList *link = threads; link; link = link->next) {
		struct thread *thread = link->data;

		if (!thread->has_state)
			expect(states, thread, PL_THREAD_BLOCKED);
		/* The run ends with the command, which may be just before that leaves its CPU for the last time. */
		end_life(states, thread, thread->is_exiting ? thread->last_seen : states->now);
	}
}
