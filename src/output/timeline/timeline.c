#include "output/timeline/timeline.h"

#include "base/escape.h"

/* Made-up processes, above any real pid. A CPU's track is the thread CPUS_PID + 1 + its number. */
#define CPUS_PID 20000000
#define COUNTERS_PID 10000000
/* Above the ids that the slices get which leave a thread's track. */
#define FIRST_SIDE_TRACK (UINT64_C(1) << 48)
/* When there are this many more threads than there were, those with nothing open are forgotten. */
#define SPARE_THREADS 16384

struct slice {
	const char *category;
	u64 start;
	u64 losses; /* the timeline's, at the start */
	bool gives_way;
	bool is_moved; /* off the thread's track */
	struct pl_buffer name;
	struct pl_buffer arguments;
};

struct track {
	s32 pid;
	s32 tid;
};

struct thread {
	struct track track;
	char comm[sizeof(((struct pl_task *)0)->comm)];
	u32 depth;
	u32 room;
	struct slice *slices; /* the open ones, oldest first, and then spare ones that keep their buffers */
};

struct pl_timeline {
	struct pl_buffer *out;
	const struct pl_tasks *tasks;
	GHashTable *threads; /* by tid */
	GHashTable *named;   /* made-up tracks, by tid */
	u32 thread_limit;
	u64 losses;
	u64 overlaps;
	bool has_events;
};

/* The format counts in microseconds. */
static void put_time(struct pl_buffer *out, const char *key, u64 nanoseconds)
{
	pl_put_text(out, key);
	pl_put_unsigned(out, nanoseconds / 1000);
	pl_put_char(out, '.');
	pl_put_padded(out, nanoseconds % 1000, 3, '0');
}

static void begin_event(struct pl_timeline *timeline, char phase, struct track track,
			const struct pl_timeline_mark *mark, u64 time)
{
	struct pl_buffer *out = timeline->out;

	pl_put_text(out, timeline->has_events ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
	timeline->has_events = true;
	pl_put_char(out, phase);
	pl_put_text(out, "\",\"cat\":\"");
	pl_put_text(out, mark->category);
	pl_put_text(out, "\",\"name\":");
	pl_put_json_string(out, mark->name, mark->name_length);
	pl_put_text(out, ",\"pid\":");
	pl_put_signed(out, track.pid);
	pl_put_text(out, ",\"tid\":");
	pl_put_signed(out, track.tid);
	put_time(out, ",\"ts\":", time);
}

static void end_event(struct pl_buffer *out, const struct pl_buffer *arguments)
{
	pl_put_text(out, ",\"args\":{");
	if (arguments && arguments->length)
		pl_put(out, arguments->data + 1, arguments->length - 1);
	pl_put_text(out, "}}");
}

/* @what is "process_name" or "thread_name". */
static void put_name(struct pl_timeline *timeline, struct track track, const char *what, const char *name)
{
	struct pl_timeline_mark mark = { .category = "__metadata", .name = what, .name_length = strlen(what) };

	begin_event(timeline, 'M', track, &mark, 0);
	pl_put_text(timeline->out, ",\"args\":{\"name\":");
	pl_put_json_text(timeline->out, name);
	pl_put_text(timeline->out, "}}");
}

static void put_slice(struct pl_timeline *timeline, struct track track, u64 start, const struct pl_timeline_mark *end)
{
	begin_event(timeline, 'X', track, end, start);
	put_time(timeline->out, ",\"dur\":", MAX(end->time, start) - start);
	end_event(timeline->out, end->arguments);
}

/* Slices with the same @id share a track. */
static void put_edge(struct pl_timeline *timeline, char phase, struct track track, u64 id,
		     const struct pl_timeline_mark *mark, u64 time)
{
	begin_event(timeline, phase, track, mark, time);
	pl_put_text(timeline->out, ",\"id2\":{\"local\":\"0x");
	pl_put_hex(timeline->out, id, 0);
	pl_put_text(timeline->out, "\"}");
	end_event(timeline->out, mark->arguments);
}

/* Decides whether a slice that ends now stays on its thread's track. Those that began inside it cannot also stay. */
static bool stays_on_track(struct thread *thread, u32 index)
{
	const struct slice *slice = &thread->slices[index];

	if (slice->is_moved)
		return false;
	for (u32 i = 0; i < thread->depth; i++) {
		struct slice *other = &thread->slices[i];

		if (other->is_moved || (i <= index && other->start <= slice->start))
			continue;
		if (slice->gives_way || !other->gives_way)
			return false;
		other->is_moved = true;
	}
	return true;
}

static void end_slice(struct pl_timeline *timeline, struct thread *thread, u32 index, u64 time)
{
	struct slice slice = thread->slices[index];
	struct pl_timeline_mark end = {
		NULL, slice.category, slice.name.data, slice.name.length, time, &slice.arguments
	};

	if (slice.losses != timeline->losses)
		pl_put_text(&slice.arguments, PL_TIMELINE_LOST_MEANWHILE);
	if (stays_on_track(thread, index)) {
		put_slice(timeline, thread->track, slice.start, &end);
	} else {
		timeline->overlaps++;
		put_edge(timeline, 'b', thread->track, timeline->overlaps, &end, slice.start);
		end.arguments = NULL;
		put_edge(timeline, 'e', thread->track, timeline->overlaps, &end, time);
	}
	thread->depth--;
	memmove(&thread->slices[index], &thread->slices[index + 1], (thread->depth - index) * sizeof(slice));
	thread->slices[thread->depth] = slice;
}

static void abandon_slice(struct pl_timeline *timeline, struct thread *thread, u32 index, u64 time)
{
	pl_put_text(&thread->slices[index].arguments, PL_TIMELINE_UNFINISHED);
	end_slice(timeline, thread, index, time);
}

void pl_timeline_abandon(struct pl_timeline *timeline, s32 tid, const char *category, u64 time)
{
	struct thread *thread = g_hash_table_lookup(timeline->threads, GINT_TO_POINTER(tid));

	for (u32 i = thread ? thread->depth : 0; i--;)
		if (!category || !strcmp(thread->slices[i].category, category))
			abandon_slice(timeline, thread, i, time);
}

static void free_thread(void *data)
{
	struct thread *thread = data;

	for (u32 i = 0; i < thread->room; i++) {
		pl_buffer_clear(&thread->slices[i].name);
		pl_buffer_clear(&thread->slices[i].arguments);
	}
	g_free(thread->slices);
	g_free(thread);
}

static gboolean has_nothing_open(void *tid, void *thread, void *unused)
{
	return !((struct thread *)thread)->depth;
}

static struct thread *add_thread(struct pl_timeline *timeline, s32 tid)
{
	struct thread *thread = g_new0(struct thread, 1);

	if (g_hash_table_size(timeline->threads) >= timeline->thread_limit) {
		g_hash_table_foreach_remove(timeline->threads, has_nothing_open, NULL);
		timeline->thread_limit = g_hash_table_size(timeline->threads) + SPARE_THREADS;
	}
	g_hash_table_insert(timeline->threads, GINT_TO_POINTER(tid), thread);
	return thread;
}

/* Names the thread and its process when they are new or renamed. Viewers show the last name. */
static struct thread *thread_of(struct pl_timeline *timeline, const struct pl_task *task)
{
	struct thread *thread = g_hash_table_lookup(timeline->threads, GINT_TO_POINTER(task->tid));

	if (thread && thread->track.pid == task->pid && !strcmp(thread->comm, task->comm))
		return thread;
	thread = thread ?: add_thread(timeline, task->tid);
	thread->track = (struct track){ task->pid, task->tid };
	g_strlcpy(thread->comm, task->comm, sizeof(thread->comm));
	put_name(timeline, thread->track, "process_name", (pl_tasks_find(timeline->tasks, task->pid) ?: task)->comm);
	put_name(timeline, thread->track, "thread_name", task->comm);
	return thread;
}

void pl_timeline_instant(struct pl_timeline *timeline, const struct pl_timeline_mark *mark)
{
	begin_event(timeline, 'i', thread_of(timeline, mark->task)->track, mark, mark->time);
	pl_put_text(timeline->out, ",\"s\":\"t\"");
	end_event(timeline->out, mark->arguments);
}

void pl_timeline_open(struct pl_timeline *timeline, const struct pl_timeline_mark *mark)
{
	struct thread *thread = thread_of(timeline, mark->task);

	if (thread->depth == PL_TIMELINE_DEPTH)
		abandon_slice(timeline, thread, 0, mark->time);
	if (thread->depth == thread->room) {
		thread->slices = g_renew(struct slice, thread->slices, ++thread->room);
		thread->slices[thread->depth] = (struct slice){};
	}

	struct slice *slice = &thread->slices[thread->depth++];

	slice->category = mark->category;
	slice->start = mark->time;
	slice->losses = timeline->losses;
	slice->gives_way = !strcmp(mark->category, PL_TIMELINE_SPAN);
	slice->is_moved = false;
	slice->name.length = slice->arguments.length = 0;
	pl_put(&slice->name, mark->name, mark->name_length);
	pl_put(&slice->arguments, mark->arguments->data, mark->arguments->length);
}

static bool is_ended_by(const struct slice *slice, const struct pl_timeline_mark *mark)
{
	return !strcmp(slice->category, mark->category) && slice->name.length == mark->name_length &&
	       (!mark->name_length || !memcmp(slice->name.data, mark->name, mark->name_length));
}

bool pl_timeline_close(struct pl_timeline *timeline, const struct pl_timeline_mark *mark)
{
	struct thread *thread = thread_of(timeline, mark->task);

	for (u32 i = thread->depth; i--;) {
		if (is_ended_by(&thread->slices[i], mark)) {
			pl_put(&thread->slices[i].arguments, mark->arguments->data, mark->arguments->length);
			end_slice(timeline, thread, i, mark->time);
			return true;
		}
	}
	return false;
}

void pl_timeline_side_edge(struct pl_timeline *timeline, u64 number, bool is_start, const struct pl_timeline_mark *mark)
{
	put_edge(timeline, is_start ? 'b' : 'e', thread_of(timeline, mark->task)->track, FIRST_SIDE_TRACK + number,
		 mark, mark->time);
}

static bool is_new_track(struct pl_timeline *timeline, s32 tid)
{
	return g_hash_table_add(timeline->named, GINT_TO_POINTER(tid));
}

void pl_timeline_cpu_slice(struct pl_timeline *timeline, u32 cpu, u64 start, const struct pl_timeline_mark *mark)
{
	struct track track = { CPUS_PID, (s32)(CPUS_PID + 1 + cpu) };

	if (is_new_track(timeline, track.tid)) {
		g_autofree char *name = g_strdup_printf("CPU %u", cpu);

		put_name(timeline, track, "process_name", "CPUs");
		put_name(timeline, track, "thread_name", name);
	}
	put_slice(timeline, track, start, mark);
}

void pl_timeline_counter(struct pl_timeline *timeline, const struct pl_timeline_mark *mark)
{
	struct track track = { COUNTERS_PID, COUNTERS_PID };

	if (is_new_track(timeline, track.tid))
		put_name(timeline, track, "process_name", "Counters");
	begin_event(timeline, 'C', track, mark, mark->time);
	end_event(timeline->out, mark->arguments);
}

void pl_timeline_loss(struct pl_timeline *timeline, u64 count, u32 cpu, u64 time)
{
	static const char name[] = "lost events";
	struct pl_timeline_mark mark = { .category = "lost", .name = name, .name_length = strlen(name) };
	struct pl_buffer *out = timeline->out;

	timeline->losses++;
	begin_event(timeline, 'i', (struct track){}, &mark, time);
	pl_put_text(out, ",\"s\":\"g\",\"args\":{\"count\":");
	pl_put_unsigned(out, count);
	if (cpu != PL_NO_CPU) {
		pl_put_text(out, ",\"cpu\":");
		pl_put_unsigned(out, cpu);
	}
	pl_put_text(out, "}}");
}

struct pl_timeline *pl_timeline_new(struct pl_buffer *out, const struct pl_tasks *tasks)
{
	struct pl_timeline *timeline = g_new(struct pl_timeline, 1);

	*timeline = (struct pl_timeline){
		.out = out,
		.tasks = tasks,
		.threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
		.named = g_hash_table_new(NULL, NULL),
	};
	pl_put_char(out, '[');
	return timeline;
}

void pl_timeline_finish(struct pl_timeline *timeline, u64 time)
{
	GHashTableIter walk;
	void *tid;

	for (g_hash_table_iter_init(&walk, timeline->threads); g_hash_table_iter_next(&walk, &tid, NULL);)
		pl_timeline_abandon(timeline, GPOINTER_TO_INT(tid), NULL, time);
	pl_put_text(timeline->out, "\n]");
}

void pl_timeline_free(struct pl_timeline *timeline)
{
	g_hash_table_unref(timeline->threads);
	g_hash_table_unref(timeline->named);
	g_free(timeline);
}
