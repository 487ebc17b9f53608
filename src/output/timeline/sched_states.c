#include "output/timeline/sched_states.h"

/* In prev_state. The bit above these only says that the thread was preempted. */
#define STATE_BITS 0xff
#define STATE_UNINTERRUPTIBLE 0x02
#define STATE_STOPPED 0x0c
#define STATE_DEAD 0x30
/* In a tracepoint's common_flags: a hard or soft interrupt, or an NMI. The current task then has no part in it. */
#define FLAGS_OFFSET 2
#define FLAGS_IN_INTERRUPT 0x58

enum {
	PREV_PID = 1,
	NEXT_PID,
	PREV_STATE
};

/*
 * A thread from one time that it leaves a CPU to the next. All of that is drawn at its end, because only there does an
 * event say which task the kernel's id stands for in the recorder's pid namespace. A time is 0 when it was not seen.
 */
struct cycle {
	struct pl_task task; /* with a tid of 0 while it is not known */
	u64 left;
	u64 woken;
	u64 resumed;
	u32 state; /* in which it left */
	u32 cpu;   /* on which it resumed */
	u64 arrow;
	u64 losses; /* so far, at its start */
};

struct pl_sched_states {
	struct pl_timeline *timeline;
	const struct pl_tasks *tasks;
	GHashTable *cycles;  /* by the kernel's id of a thread */
	GHashTable *running; /* that id, by CPU */
	struct pl_buffer arguments;
	u64 arrows;
	u64 losses;
	bool has_own_ids; /* the recorder was in a pid namespace */
};

static struct cycle *cycle_of(struct pl_sched_states *states, s32 id)
{
	struct cycle *cycle = g_hash_table_lookup(states->cycles, GINT_TO_POINTER(id));

	if (!cycle) {
		cycle = g_new0(struct cycle, 1);
		cycle->losses = states->losses;
		g_hash_table_insert(states->cycles, GINT_TO_POINTER(id), cycle);
	}
	return cycle;
}

/* Takes the arguments that have been gathered. An @end of 0 stands for a state that lasts until @now, and on. */
static void draw_state(struct pl_sched_states *states, const struct cycle *cycle, const char *name, u64 start, u64 end,
		       u64 now)
{
	struct pl_timeline_mark mark = { .task = &cycle->task, .time = end ?: now, .arguments = &states->arguments };

	pl_timeline_name_mark(&mark, "state", name);
	if (!strcmp(name, "running"))
		mark.ends_arrow = cycle->arrow;
	if (!end)
		pl_put_text(&states->arguments, PL_TIMELINE_UNFINISHED);
	if (cycle->losses != states->losses)
		pl_put_text(&states->arguments, PL_TIMELINE_LOST_MEANWHILE);
	pl_timeline_state(states->timeline, start, &mark);
	states->arguments.length = 0;
}

static const char *name_of_wait(const struct cycle *cycle)
{
	if (!cycle->state)
		return "runnable";
	/* Without the wake-up, nothing says how much of it was a wait for a CPU. */
	if (cycle->resumed && !cycle->woken)
		return "blocked, then runnable";
	if (cycle->state & STATE_STOPPED)
		return "blocked: stopped";
	return cycle->state & STATE_UNINTERRUPTIBLE ? "blocked: uninterruptible" : "blocked";
}

/* @end is when it left its CPU, or 0 when the recording ends first, at @now. */
static void draw_cycle(struct pl_sched_states *states, const struct cycle *cycle, u64 end, u64 now)
{
	/* When a thread leaves a CPU that it was not seen to get, its last wait has no known end. */
	bool is_whole = cycle->resumed || !end;

	if (cycle->task.tid <= 0)
		return;
	if (cycle->left && (cycle->woken || is_whole))
		draw_state(states, cycle, name_of_wait(cycle), cycle->left, cycle->woken ?: cycle->resumed, now);
	if (cycle->woken && is_whole)
		draw_state(states, cycle, "runnable", cycle->woken, cycle->resumed, now);
	if (!cycle->resumed)
		return;
	pl_put_text(&states->arguments, ",\"cpu\":");
	pl_put_unsigned(&states->arguments, cycle->cpu);
	draw_state(states, cycle, "running", cycle->resumed, end, now);
}

static void leave_cpu(struct pl_sched_states *states, s32 id, const struct pl_task *task, u64 time, u32 state)
{
	struct cycle *cycle = cycle_of(states, id);

	/* A thread that has been reaped has -1 for its ids. */
	if (task->tid != -1) {
		cycle->task = *task;
		states->has_own_ids |= task->tid != id;
	} else if (!states->has_own_ids) {
		cycle->task = *(pl_tasks_find(states->tasks, id) ?: &cycle->task);
	}
	draw_cycle(states, cycle, time, time);
	*cycle = (struct cycle){ .task = cycle->task, .left = time, .state = state, .losses = states->losses };
	if (state & STATE_DEAD)
		g_hash_table_remove(states->cycles, GINT_TO_POINTER(id));
}

/* For a thread that has left its CPU unseen, as the recorder's own always do. Its run has no known end. */
static void drop_run(struct pl_sched_states *states, s32 id)
{
	struct cycle *cycle = cycle_of(states, id);

	if (!cycle->resumed)
		return;
	g_hash_table_remove(states->running, GUINT_TO_POINTER(cycle->cpu));
	*cycle = (struct cycle){ .task = cycle->task, .losses = states->losses };
}

static void get_cpu(struct pl_sched_states *states, s32 id, const struct pl_sample *sample)
{
	struct cycle *cycle = cycle_of(states, id);

	drop_run(states, id);
	g_hash_table_insert(states->running, GUINT_TO_POINTER(sample->cpu), GINT_TO_POINTER(id));
	cycle->resumed = sample->time;
	cycle->cpu = sample->cpu;
}

void pl_sched_states_switch(struct pl_sched_states *states, const struct pl_task *task, const struct pl_sample *sample,
			    const struct pl_event_style *style)
{
	s32 previous = (s32)pl_style_number(style, sample, PREV_PID);
	s32 next = (s32)pl_style_number(style, sample, NEXT_PID);
	s32 expected = GPOINTER_TO_INT(g_hash_table_lookup(states->running, GUINT_TO_POINTER(sample->cpu)));

	if (expected != previous) {
		drop_run(states, expected);
		drop_run(states, previous);
	}
	g_hash_table_remove(states->running, GUINT_TO_POINTER(sample->cpu));
	if (previous)
		leave_cpu(states, previous, task, sample->time,
			  pl_style_number(style, sample, PREV_STATE) & STATE_BITS);
	if (next)
		get_cpu(states, next, sample);
}

u64 pl_sched_states_wake(struct pl_sched_states *states, const struct pl_sample *sample,
			 const struct pl_event_style *style)
{
	struct cycle *cycle = cycle_of(states, (s32)pl_style_number(style, sample, 0));
	bool is_blocked = !cycle->woken && !cycle->resumed && (cycle->state || !cycle->left);
	bool is_by_task = sample->raw_size > FLAGS_OFFSET && !(sample->raw[FLAGS_OFFSET] & FLAGS_IN_INTERRUPT);

	if (!is_blocked)
		return 0;
	cycle->woken = sample->time;
	if (style->role == PL_TIMELINE_AS_WAKING && is_by_task && sample->tid > 0)
		cycle->arrow = ++states->arrows;
	return cycle->arrow;
}

void pl_sched_states_loss(struct pl_sched_states *states)
{
	states->losses++;
}

void pl_sched_states_finish(struct pl_sched_states *states, u64 time)
{
	GHashTableIter walk;
	void *id, *value;

	for (g_hash_table_iter_init(&walk, states->cycles); g_hash_table_iter_next(&walk, &id, &value);) {
		struct cycle *cycle = value;

		/* A thread that was only seen to be woken may have been on a CPU all along. */
		if (!cycle->left && !cycle->resumed)
			continue;
		if (!states->has_own_ids)
			cycle->task = *(pl_tasks_find(states->tasks, GPOINTER_TO_INT(id)) ?: &cycle->task);
		draw_cycle(states, cycle, 0, time);
	}
}

struct pl_sched_states *pl_sched_states_new(struct pl_timeline *timeline, const struct pl_tasks *tasks)
{
	struct pl_sched_states *states = g_new0(struct pl_sched_states, 1);

	states->timeline = timeline;
	states->tasks = tasks;
	states->cycles = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	states->running = g_hash_table_new(NULL, NULL);
	return states;
}

void pl_sched_states_free(struct pl_sched_states *states)
{
	if (!states)
		return;
	g_hash_table_unref(states->cycles);
	g_hash_table_unref(states->running);
	pl_buffer_clear(&states->arguments);
	g_free(states);
}
