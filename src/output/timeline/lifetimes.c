#include "output/timeline/lifetimes.h"

#include "output/timeline/timeline.h"

/* The kernel cuts a task's name to this. */
#define NAME_LENGTH 15

struct process {
	struct pl_timeline_process shown;
	GHashTable *threads; /* the tids of those that have not ended */
	bool was_forked;     /* during the recording, as are the next two */
	bool has_executed;
	bool has_events;
};

struct pl_lifetimes {
	struct pl_timeline_writer *writer;
	struct pl_stream *stream;
	GHashTable *processes; /* by pid */
	u64 first_time;
	u64 last_time;
	bool has_seen_program; /* so the next exec is not that of the recorder's command */
	u64 without_command_line;
};

static struct process *find_process(const struct pl_lifetimes *lifetimes, s32 pid)
{
	return g_hash_table_lookup(lifetimes->processes, GINT_TO_POINTER(pid));
}

static struct process *add_process(struct pl_lifetimes *lifetimes, const struct pl_task *task)
{
	struct process *process = g_new0(struct process, 1);

	process->shown.task = *task;
	process->shown.task.tid = task->pid;
	process->shown.task.birth = task->process_birth;
	process->threads = g_hash_table_new(NULL, NULL);
	g_hash_table_add(process->threads, GINT_TO_POINTER(task->pid));
	g_hash_table_insert(lifetimes->processes, GINT_TO_POINTER(task->pid), process);
	return process;
}

static void free_process(void *data)
{
	struct process *process = data;

	g_hash_table_unref(process->threads);
	g_free(process->shown.command_line);
	g_free(process);
}

static void draw_lifetime(struct pl_lifetimes *lifetimes, const struct process *process, bool has_ended)
{
	const struct pl_timeline_process *shown = &process->shown;
	struct pl_track track = { .kind = PL_TRACK_LIFETIME, .task = &shown->task };
	g_auto(pl_buffer) arguments = {};
	struct pl_timeline_mark mark = { .time = lifetimes->last_time, .arguments = &arguments };

	pl_timeline_name_mark(&mark, "process", shown->command_line ?: shown->task.comm);
	if (process->was_forked)
		pl_put_format(&arguments, ",\"parent\":%d", shown->parent);
	else
		pl_put_text(&arguments, ",\"perf_began_earlier\":true");
	if (!has_ended)
		pl_put_text(&arguments, PL_TIMELINE_UNFINISHED);
	lifetimes->writer->slice(lifetimes->writer, track, shown->start, &mark);
}

static void draw(struct pl_lifetimes *lifetimes, struct process *process, bool has_ended)
{
	if (lifetimes->stream->keep && !process->has_events)
		return;
	if (!process->was_forked)
		process->shown.start = lifetimes->first_time;
	if (lifetimes->writer->name_process)
		lifetimes->writer->name_process(lifetimes->writer, &process->shown);
	/* Of any other process, the recording may not have followed the life at all. */
	if (process->was_forked || process->has_executed || has_ended)
		draw_lifetime(lifetimes, process, has_ended);
	lifetimes->without_command_line += process->has_executed && !process->shown.command_line;
}

static void start_process(struct pl_lifetimes *lifetimes, const struct pl_item *fork)
{
	struct process *namesake = find_process(lifetimes, fork->sample.pid);

	if (namesake)
		draw(lifetimes, namesake, false);

	struct process *process = add_process(lifetimes, fork->task);
	const struct process *parent = find_process(lifetimes, fork->parent.pid);

	/* Perf makes up forks, without a time, for the processes that were already running. */
	if (!fork->sample.time)
		return;
	process->was_forked = true;
	process->shown.start = fork->sample.time;
	process->shown.parent = fork->parent.pid;
	process->shown.command_line = parent ? g_strdup(parent->shown.command_line) : NULL;
}

/* What follows "--" on the recorder's command line, if that runs the program called @name. */
static char *recorded_command(const struct pl_catalog *catalog, const char *name)
{
	char **words = catalog->host.command_line;

	while (words && *words && strcmp(*words, "--") != 0)
		words++;
	if (!words || !words[0] || !words[1])
		return NULL;

	g_autofree char *program = g_path_get_basename(words[1]);

	return strncmp(program, name, NAME_LENGTH) ? NULL : g_strjoinv(" ", words + 1);
}

static void execute(struct pl_lifetimes *lifetimes, struct process *process)
{
	bool is_command = !lifetimes->has_seen_program && g_hash_table_size(lifetimes->processes) == 1;

	lifetimes->has_seen_program = process->has_executed = true;
	g_clear_pointer(&process->shown.command_line, g_free);
	if (is_command)
		process->shown.command_line = recorded_command(lifetimes->stream->catalog, process->shown.task.comm);
	/* Only one thread is left. If that was not the main one, it takes over the pid, and its own tid has no EXIT. */
	g_hash_table_remove_all(process->threads);
	g_hash_table_add(process->threads, GINT_TO_POINTER(process->shown.task.pid));
}

static void take_thread(struct pl_lifetimes *lifetimes, const struct pl_item *item)
{
	const struct pl_task *task = item->task;
	struct process *process = find_process(lifetimes, task->pid) ?: add_process(lifetimes, task);

	g_hash_table_add(process->threads, GINT_TO_POINTER(task->tid));
	if (task->tid == task->pid)
		process->shown.task = *task;
	if (item->kind == PL_ITEM_COMM && item->comm.is_exec)
		execute(lifetimes, process);
}

static void end_thread(struct pl_lifetimes *lifetimes, const struct pl_task *task)
{
	struct process *process = find_process(lifetimes, task->pid);

	if (!process)
		return;
	g_hash_table_remove(process->threads, GINT_TO_POINTER(task->tid));
	if (g_hash_table_size(process->threads))
		return;
	draw(lifetimes, process, true);
	g_hash_table_remove(lifetimes->processes, GINT_TO_POINTER(task->pid));
}

static void see_event(struct pl_lifetimes *lifetimes, s32 pid)
{
	struct process *process = find_process(lifetimes, pid);

	if (process)
		process->has_events = true;
}

void pl_lifetimes_feed(struct pl_lifetimes *lifetimes, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;
	bool is_about_thread = item->kind == PL_ITEM_FORK || item->kind == PL_ITEM_COMM || item->kind == PL_ITEM_EXIT;

	if (is_about_thread || pl_item_is_event(item)) {
		lifetimes->first_time = lifetimes->first_time ?: sample->time;
		lifetimes->last_time = MAX(lifetimes->last_time, sample->time);
	}
	if (sample->pid <= 0) /* the kernel, or outside the recorder's pid namespace */
		return;
	if (item->kind == PL_ITEM_FORK && sample->pid == sample->tid)
		start_process(lifetimes, item);
	else if (item->kind == PL_ITEM_FORK || item->kind == PL_ITEM_COMM)
		take_thread(lifetimes, item);
	else if (item->kind == PL_ITEM_EXIT)
		end_thread(lifetimes, item->task);
	else if (item->kind == PL_ITEM_MMAP)
		lifetimes->has_seen_program = true;
	else if (lifetimes->stream->keep && pl_item_is_event(item))
		see_event(lifetimes, sample->pid);
}

void pl_lifetimes_set_command_line(struct pl_lifetimes *lifetimes, s32 pid, const char *line, size_t length)
{
	struct process *process = find_process(lifetimes, pid);

	/* One that is known already is the recorder's, which is never cut. */
	if (process && length && !process->shown.command_line)
		process->shown.command_line = g_strndup(line, length);
}

void pl_lifetimes_finish(struct pl_lifetimes *lifetimes)
{
	GHashTableIter walk;
	void *process;

	for (g_hash_table_iter_init(&walk, lifetimes->processes); g_hash_table_iter_next(&walk, NULL, &process);)
		draw(lifetimes, process, false);
	if (lifetimes->without_command_line && lifetimes->writer->name_process)
		pl_note(lifetimes->stream->notes,
			"%" PRIu64
			" of the processes have only a name: to get every command line, record with -e execs too",
			lifetimes->without_command_line);
}

struct pl_lifetimes *pl_lifetimes_new(struct pl_timeline_writer *writer, struct pl_stream *stream)
{
	struct pl_lifetimes *lifetimes = g_new0(struct pl_lifetimes, 1);

	lifetimes->writer = writer;
	lifetimes->stream = stream;
	lifetimes->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
	return lifetimes;
}

void pl_lifetimes_free(struct pl_lifetimes *lifetimes)
{
	g_hash_table_unref(lifetimes->processes);
	g_free(lifetimes);
}
