#include "output/timeline/timeline.h"

/* Above the numbers that the slices get which leave a thread's track. */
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

struct thread {
	struct pl_task task;
	u64 last_end; /* of the slices that have been written on its track */
	u32 depth;
	u32 room;
	struct slice *slices; /* the open ones, oldest first, and then spare ones that keep their buffers */
};

struct pl_timeline {
	struct pl_timeline_writer *writer;
	GHashTable *threads; /* by tid */
	u32 thread_limit;
	u64 losses;
	u64 overlaps;
};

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

/*
 * Whether a reader that pairs edges by time would get a slice wrong that ends now. Its start is written before that of
 * an open slice around it, so at the same time it would pass for the outer one.
 */
static bool shares_start(const struct thread *thread, u32 index, u64 end)
{
	const struct slice *slice = &thread->slices[index];

	for (u32 i = 0; i < index && end > slice->start; i++)
		if (!thread->slices[i].is_moved && thread->slices[i].start == slice->start)
			return true;
	return false;
}

static void end_slice(struct pl_timeline *timeline, struct thread *thread, u32 index, u64 time)
{
	struct pl_timeline_writer *writer = timeline->writer;
	struct slice slice = thread->slices[index];
	struct pl_track track = { .kind = PL_TRACK_THREAD, .task = &thread->task };
	struct pl_timeline_mark end = {
		.category = slice.category,
		.name = slice.name.data,
		.name_length = slice.name.length,
		.time = MAX(time, slice.start),
		.arguments = &slice.arguments,
	};
	bool is_ambiguous = writer->pairs_edges_by_time && shares_start(thread, index, time);

	if (slice.losses != timeline->losses)
		pl_put_text(&slice.arguments, PL_TIMELINE_LOST_MEANWHILE);
	if (!is_ambiguous && stays_on_track(thread, index))
		thread->last_end = MAX(thread->last_end, end.time);
	else
		track = (struct pl_track){ PL_TRACK_SIDE, &thread->task, ++timeline->overlaps };
	writer->slice(writer, track, slice.start, &end);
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

static bool is_same_task(const struct pl_task *a, const struct pl_task *b)
{
	return a->pid == b->pid && a->birth == b->birth && a->process_birth == b->process_birth &&
	       !strcmp(a->comm, b->comm);
}

/* Names the thread when it is new or renamed. */
static struct thread *thread_of(struct pl_timeline *timeline, const struct pl_task *task, u64 time)
{
	struct thread *thread = g_hash_table_lookup(timeline->threads, GINT_TO_POINTER(task->tid));

	if (thread && is_same_task(&thread->task, task))
		return thread;
	thread = thread ?: add_thread(timeline, task->tid);
	thread->task = *task;
	timeline->writer->name_thread(timeline->writer, task, time);
	return thread;
}

static struct pl_track track_of(struct pl_timeline *timeline, enum pl_track_kind kind,
				const struct pl_timeline_mark *mark)
{
	return (struct pl_track){ .kind = kind, .task = &thread_of(timeline, mark->task, mark->time)->task };
}

void pl_timeline_instant(struct pl_timeline *timeline, const struct pl_timeline_mark *mark)
{
	timeline->writer->instant(timeline->writer, track_of(timeline, PL_TRACK_THREAD, mark), mark);
}

void pl_timeline_open(struct pl_timeline *timeline, const struct pl_timeline_mark *mark)
{
	struct thread *thread = thread_of(timeline, mark->task, mark->time);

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
	/* A call that was held back is opened late, and may cross a slice that has been written. */
	slice->is_moved = timeline->writer->pairs_edges_by_time && mark->time < thread->last_end;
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
	struct thread *thread = thread_of(timeline, mark->task, mark->time);

	for (u32 i = thread->depth; i--;) {
		if (is_ended_by(&thread->slices[i], mark)) {
			pl_put(&thread->slices[i].arguments, mark->arguments->data, mark->arguments->length);
			end_slice(timeline, thread, i, mark->time);
			return true;
		}
	}
	return false;
}

bool pl_timeline_sample(struct pl_timeline *timeline, const struct pl_item *item)
{
	if (!timeline->writer->sample)
		return false;
	thread_of(timeline, item->task, item->sample.time);
	timeline->writer->sample(timeline->writer, &item->sample);
	return true;
}

void pl_timeline_side_edge(struct pl_timeline *timeline, u64 number, bool is_start, const struct pl_timeline_mark *mark)
{
	struct pl_track track = track_of(timeline, PL_TRACK_SIDE, mark);

	track.number = FIRST_SIDE_TRACK + number;
	timeline->writer->edge(timeline->writer, track, is_start, mark);
}

void pl_timeline_state(struct pl_timeline *timeline, u64 start, const struct pl_timeline_mark *mark)
{
	timeline->writer->slice(timeline->writer, track_of(timeline, PL_TRACK_STATES, mark), start, mark);
}

void pl_timeline_cpu_slice(struct pl_timeline *timeline, u32 cpu, u64 start, const struct pl_timeline_mark *mark)
{
	timeline->writer->slice(timeline->writer, (struct pl_track){ .kind = PL_TRACK_CPU, .number = cpu }, start,
				mark);
}

void pl_timeline_counter(struct pl_timeline *timeline, const struct pl_timeline_mark *mark, s64 value)
{
	timeline->writer->counter(timeline->writer, mark, value);
}

void pl_timeline_global_instant(struct pl_timeline *timeline, const struct pl_timeline_mark *mark)
{
	timeline->writer->instant(timeline->writer, (struct pl_track){ .kind = PL_TRACK_RECORDING }, mark);
}

void pl_timeline_loss(struct pl_timeline *timeline, u64 count, u32 cpu, u64 time)
{
	g_auto(pl_buffer) arguments = {};
	struct pl_timeline_mark mark = { .time = time, .arguments = &arguments };

	timeline->losses++;
	pl_timeline_name_mark(&mark, "lost", "lost events");
	pl_put_text(&arguments, ",\"count\":");
	pl_put_unsigned(&arguments, count);
	if (cpu != PL_NO_CPU) {
		pl_put_text(&arguments, ",\"cpu\":");
		pl_put_unsigned(&arguments, cpu);
	}
	pl_timeline_global_instant(timeline, &mark);
}

struct pl_timeline *pl_timeline_new(struct pl_timeline_writer *writer)
{
	struct pl_timeline *timeline = g_new0(struct pl_timeline, 1);

	timeline->writer = writer;
	timeline->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
	return timeline;
}

void pl_timeline_finish(struct pl_timeline *timeline, u64 time)
{
	GHashTableIter walk;
	void *tid;

	for (g_hash_table_iter_init(&walk, timeline->threads); g_hash_table_iter_next(&walk, &tid, NULL);)
		pl_timeline_abandon(timeline, GPOINTER_TO_INT(tid), NULL, time);
}

void pl_timeline_free(struct pl_timeline *timeline)
{
	g_hash_table_unref(timeline->threads);
	g_free(timeline);
}
