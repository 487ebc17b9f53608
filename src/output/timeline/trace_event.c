/* Writes a timeline as Trace Event JSON, for the Perfetto UI and Chromium's trace viewer. */
#include "output/timeline/writer.h"

#include "output/print/printer.h"

/* Made-up processes, above any real pid. A CPU's track is the thread CPUS_PID + 1 + its number. */
#define CPUS_PID 20000000
#define COUNTERS_PID 10000000
/* The id of a process's lifetime, above those of the side tracks. */
#define LIFETIME_ID (UINT64_C(1) << 60)
/*
 * Viewers read a time as a double of microseconds, which stops telling nanoseconds apart after 50 days. So times count
 * from a multiple of this (11.6 days), chosen to put the first one below twice as much.
 */
#define ORIGIN_STEP UINT64_C(1000000000000000)

struct trace_event {
	struct pl_timeline_writer writer;
	struct pl_buffer *out;
	const struct pl_tasks *tasks;
	GHashTable *named; /* made-up tracks, by tid */
	bool has_events;
	bool has_origin;
	u64 origin;
};

struct ids {
	s32 pid;
	s32 tid;
};

static struct trace_event *json_of(struct pl_timeline_writer *writer)
{
	return pl_container_of(writer, struct trace_event, writer);
}

static void put_microseconds(struct pl_buffer *out, u64 nanoseconds)
{
	pl_put_unsigned(out, nanoseconds / 1000);
	pl_put_char(out, '.');
	pl_put_padded(out, nanoseconds % 1000, 3, '0');
}

static void put_time(struct trace_event *json, u64 time)
{
	if (!json->has_origin && time) {
		json->origin = time < ORIGIN_STEP ? 0 : (time / ORIGIN_STEP - 1) * ORIGIN_STEP;
		json->has_origin = true;
	}
	pl_put_text(json->out, time < json->origin ? ",\"ts\":-" : ",\"ts\":");
	put_microseconds(json->out, time < json->origin ? json->origin - time : time - json->origin);
}

static void begin_event(struct trace_event *json, char phase, struct ids ids, const struct pl_timeline_mark *mark)
{
	struct pl_buffer *out = json->out;

	pl_put_text(out, json->has_events ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
	json->has_events = true;
	pl_put_char(out, phase);
	pl_put_text(out, "\",\"cat\":\"");
	pl_put_text(out, mark->category);
	pl_put_text(out, "\",\"name\":");
	pl_put_json_string(out, mark->name, mark->name_length);
	pl_put_text(out, ",\"pid\":");
	pl_put_signed(out, ids.pid);
	pl_put_text(out, ",\"tid\":");
	pl_put_signed(out, ids.tid);
}

static void end_event(struct pl_buffer *out, const struct pl_buffer *arguments)
{
	pl_put_text(out, ",\"args\":{");
	if (arguments && arguments->length)
		pl_put(out, arguments->data + 1, arguments->length - 1);
	pl_put_text(out, "}}");
}

/* @what is "process_name" or "thread_name". */
static void put_name(struct trace_event *json, struct ids ids, const char *what, const char *name)
{
	struct pl_timeline_mark mark = { .category = "__metadata", .name = what, .name_length = strlen(what) };

	begin_event(json, 'M', ids, &mark);
	pl_put_text(json->out, ",\"ts\":0.000,\"args\":{\"name\":");
	pl_put_json_text(json->out, name);
	pl_put_text(json->out, "}}");
}

static bool is_new_track(struct trace_event *json, s32 tid)
{
	return g_hash_table_add(json->named, GINT_TO_POINTER(tid));
}

/* Names a CPU's track when it is new. */
static struct ids ids_of(struct trace_event *json, struct pl_track track)
{
	if (track.task)
		return (struct ids){ track.task->pid, track.task->tid };
	if (track.kind == PL_TRACK_RECORDING)
		return (struct ids){};

	struct ids ids = { CPUS_PID, (s32)(CPUS_PID + 1 + track.number) };

	if (is_new_track(json, ids.tid)) {
		g_autofree char *name = g_strdup_printf("CPU %" PRIu64, track.number);

		put_name(json, ids, "process_name", "CPUs");
		put_name(json, ids, "thread_name", name);
	}
	return ids;
}

/* Viewers show the last name. */
static void name_thread(struct pl_timeline_writer *writer, const struct pl_task *task, u64 time)
{
	struct trace_event *json = json_of(writer);
	struct ids ids = { task->pid, task->tid };

	put_name(json, ids, "process_name", (pl_tasks_find(json->tasks, task->pid) ?: task)->comm);
	put_name(json, ids, "thread_name", task->comm);
}

static void write_instant(struct pl_timeline_writer *writer, struct pl_track track, const struct pl_timeline_mark *mark)
{
	struct trace_event *json = json_of(writer);

	begin_event(json, 'i', ids_of(json, track), mark);
	put_time(json, mark->time);
	pl_put_text(json->out, track.kind == PL_TRACK_RECORDING ? ",\"s\":\"g\"" : ",\"s\":\"t\"");
	end_event(json->out, mark->arguments);
}

/* Slices with the same id share a track. */
static void write_edge(struct pl_timeline_writer *writer, struct pl_track track, bool is_start,
		       const struct pl_timeline_mark *mark)
{
	struct trace_event *json = json_of(writer);

	begin_event(json, is_start ? 'b' : 'e', ids_of(json, track), mark);
	put_time(json, mark->time);
	pl_put_text(json->out, ",\"id2\":{\"local\":\"0x");
	pl_put_hex(json->out, track.kind == PL_TRACK_LIFETIME ? LIFETIME_ID + track.task->birth : track.number, 0);
	pl_put_text(json->out, "\"}");
	end_event(json->out, mark->arguments);
}

static void write_both_edges(struct pl_timeline_writer *writer, struct pl_track track, u64 start,
			     const struct pl_timeline_mark *mark)
{
	struct pl_timeline_mark first = *mark, last = *mark;

	first.time = start;
	last.arguments = NULL;
	write_edge(writer, track, true, &first);
	write_edge(writer, track, false, &last);
}

static void write_slice(struct pl_timeline_writer *writer, struct pl_track track, u64 start,
			const struct pl_timeline_mark *mark)
{
	struct trace_event *json = json_of(writer);

	if (track.kind == PL_TRACK_LIFETIME)
		put_name(json, ids_of(json, track), "process_name", track.task->comm);
	if (track.kind == PL_TRACK_LIFETIME || track.kind == PL_TRACK_SIDE) {
		write_both_edges(writer, track, start, mark);
		return;
	}
	begin_event(json, 'X', ids_of(json, track), mark);
	put_time(json, start);
	pl_put_text(json->out, ",\"dur\":");
	put_microseconds(json->out, MAX(mark->time, start) - start);
	end_event(json->out, mark->arguments);
}

static void write_counter(struct pl_timeline_writer *writer, const struct pl_timeline_mark *mark, s64 value)
{
	struct trace_event *json = json_of(writer);
	struct ids ids = { COUNTERS_PID, COUNTERS_PID };

	if (is_new_track(json, ids.tid))
		put_name(json, ids, "process_name", "Counters");
	begin_event(json, 'C', ids, mark);
	put_time(json, mark->time);
	pl_put_text(json->out, ",\"args\":{\"value\":");
	pl_put_signed(json->out, value);
	pl_put_text(json->out, "}}");
}

static void finish(struct pl_timeline_writer *writer, const struct pl_summary *summary, u64 time)
{
	struct trace_event *json = json_of(writer);

	pl_put_text(json->out, "\n]");
	if (json->origin)
		pl_put_format(json->out, ",\n\"timeOrigin\":%" PRIu64, json->origin / 1000);
	pl_put_text(json->out, ",\n\"otherData\":");
	pl_print_json_summary(&(struct pl_printer){ .out = json->out }, summary);
	pl_put_text(json->out, "}\n");
}

static void free_writer(struct pl_timeline_writer *writer)
{
	struct trace_event *json = json_of(writer);

	g_hash_table_unref(json->named);
	g_free(json);
}

struct pl_timeline_writer *pl_trace_event_writer_new(struct pl_buffer *out, struct pl_stream *stream)
{
	struct trace_event *json = g_new(struct trace_event, 1);

	*json = (struct trace_event){
		.writer = {
			.name_thread = name_thread,
			.instant = write_instant,
			.slice = write_slice,
			.edge = write_edge,
			.counter = write_counter,
			.finish = finish,
			.free = free_writer,
		},
		.out = out,
		.tasks = stream->tasks,
		.named = g_hash_table_new(NULL, NULL),
	};
	pl_put_text(out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
	return &json->writer;
}
