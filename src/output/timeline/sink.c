/* The sink behind both formats of timeline: says what each item of a stream becomes. */
#include "output/formats.h"

#include "output/print/printer.h"
#include "output/timeline/event_styles.h"
#include "output/timeline/function_slices.h"
#include "output/timeline/lifetimes.h"
#include "output/timeline/sched_states.h"
#include "output/timeline/timeline.h"
#include "output/timeline/wall_states.h"
#include "stream/thread_states.h"
#include "systrace/show.h"

#include "runtime/shared.h"

#define MAX_CPUS 8192

/* What a CPU has run since the last switch. */
struct turn {
	u64 start;
	s32 tid; /* 0 when it is idle, or not known */
};

struct converter {
	struct pl_sink sink;
	struct pl_buffer *out;
	struct pl_timeline_writer *writer;
	struct pl_timeline *timeline;
	struct pl_lifetimes *lifetimes;
	/* The format or the recording may rule out both of these, and never allows both. */
	struct pl_sched_states *sched_states;
	struct pl_wall_states *wall_states;
	struct pl_calls *calls;
	struct pl_function_slices *functions; /* NULL when the recording has no calls of functions */
	struct pl_buffer arguments;
	struct pl_printer printer;     /* into @arguments */
	struct pl_event_style *styles; /* by event */
	u64 last_time;
	bool has_every_task;
	struct turn turns[MAX_CPUS];
	const char *call_names[2][PL_SYSCALL_LIMIT]; /* of 64-bit and of 32-bit processes */
};

static void put_key(struct pl_buffer *out, const char *key)
{
	pl_put_char(out, ',');
	pl_put_json_text(out, key);
	pl_put_char(out, ':');
}

static void put_arguments_but_stack(struct pl_printer *printer, const struct pl_sample *sample)
{
	struct pl_buffer *out = printer->out;
	struct pl_value fields = pl_sample_fields(sample);
	struct pl_members walk;

	printer->pid = sample->pid;
	if (fields.type && sample->has & PERF_SAMPLE_RAW) {
		for (pl_members_start(&walk, fields.type); pl_members_next(&walk);) {
			struct pl_value member = pl_value_member(&fields, &walk.member);

			put_key(out, walk.member.name);
			pl_print_json_value(printer, &member);
		}
	} else if (pl_sample_has_payload(sample)) {
		pl_print_json_payload(printer, sample);
	}
	if (sample->cpu != PL_NO_CPU) {
		put_key(out, "perf_cpu");
		pl_put_unsigned(out, sample->cpu);
	}
	if (pl_sample_is_profile(sample)) {
		put_key(out, "perf_period");
		pl_put_unsigned(out, sample->period);
	}
}

static void put_arguments(struct pl_printer *printer, const struct pl_sample *sample)
{
	put_arguments_but_stack(printer, sample);
	if (pl_sample_is_profile(sample) || pl_sample_has_stack(sample)) {
		put_key(printer->out, "perf_stack");
		pl_print_json_stack(printer, sample);
	}
}

static void name_by_field(struct pl_timeline_mark *mark, const char *category, const struct pl_sample *sample,
			  const struct pl_event_style *style)
{
	struct pl_value name = pl_style_field(style, sample, 0);

	mark->category = category;
	mark->name = pl_value_text(&name, &mark->name_length);
}

/* The record does not say which ABI a number is of, but only a 32-bit process has nothing mapped above 4 GiB. */
static const char *call_name(const struct converter *converter, s32 pid, u64 number)
{
	const struct pl_tasks *tasks = converter->printer.stream->tasks;
	bool is_32_bit = pl_tasks_mapping_after(tasks, pid, 0) && !pl_tasks_mapping_after(tasks, pid, UINT32_MAX);

	return (number < PL_SYSCALL_LIMIT ? converter->call_names[is_32_bit][number] : NULL) ?: "syscall";
}

static bool show_call(struct converter *converter, const struct pl_sample *sample, const struct pl_event_style *style,
		      struct pl_timeline_mark mark)
{
	pl_timeline_name_mark(&mark, style->call ? "syscalls" : "raw_syscalls",
			      style->call ?: call_name(converter, sample->pid, pl_style_number(style, sample, 0)));
	if (style->role == PL_TIMELINE_AS_CALL_EXIT) {
		put_key(&converter->arguments, "ret");
		pl_put_signed(&converter->arguments, pl_style_number(style, sample, 1));
		return pl_timeline_close(converter->timeline, &mark);
	}
	put_arguments(&converter->printer, sample);
	pl_timeline_abandon(converter->timeline, sample->tid, mark.category, mark.time);
	pl_timeline_open(converter->timeline, &mark);
	return true;
}

/* A tracepoint goes through probelet's own rings only to be filtered. */
static bool has_every_switch(const struct converter *converter, const struct pl_event *event)
{
	bool is_filtered = event->ids->len && g_array_index(event->ids, u64, 0) & PL_ID_OWN;
	bool is_sampled = event->attr.freq || event->attr.sample_period > 1;

	return converter->has_every_task && !is_filtered && !is_sampled;
}

/* A turn is drawn only when both of its ends were recorded. */
static void show_turn(struct converter *converter, const struct pl_sample *sample, const struct pl_event_style *style,
		      struct pl_timeline_mark mark)
{
	struct turn *turn = &converter->turns[sample->cpu];

	if (turn->tid && turn->tid == pl_style_number(style, sample, 1)) {
		name_by_field(&mark, "sched", sample, style);
		put_key(&converter->arguments, "tid");
		pl_put_signed(&converter->arguments, turn->tid);
		pl_timeline_cpu_slice(converter->timeline, sample->cpu, turn->start, &mark);
	}
	*turn = (struct turn){ sample->time, (s32)pl_style_number(style, sample, 2) };
}

static void show_switch(struct converter *converter, const struct pl_sample *sample, const struct pl_event_style *style,
			struct pl_timeline_mark mark)
{
	if (!has_every_switch(converter, sample->event)) {
		pl_note(converter->printer.stream->notes,
			"the timeline has no CPU tracks%s, which need every switch: record with -a, and use no --filter, --pid or --tid",
			converter->sched_states ? " or thread states" : "");
		return;
	}
	if (sample->cpu < MAX_CPUS)
		show_turn(converter, sample, style, mark);
	if (converter->sched_states)
		pl_sched_states_switch(converter->sched_states, mark.task, sample, style);
}

static void take_command_line(struct converter *converter, const struct pl_sample *sample,
			      const struct pl_event_style *style)
{
	struct pl_value line = pl_style_field(style, sample, 0);
	size_t length;
	const char *text = pl_value_text(&line, &length);

	pl_lifetimes_set_command_line(converter->lifetimes, sample->pid, text, length);
}

/* Returns false when the event is still to be shown, as the @instant, which may then start an arrow. */
static bool show_styled(struct converter *converter, const struct pl_sample *sample, struct pl_timeline_mark *instant)
{
	struct pl_timeline_mark mark = *instant;
	const struct pl_event_style *style = &converter->styles[sample->event->index];

	switch (sample->has & PERF_SAMPLE_RAW ? style->role : PL_TIMELINE_AS_INSTANT) {
	case PL_TIMELINE_AS_PRINT:
		name_by_field(&mark, "print", sample, style);
		mark.name_length -= mark.name_length && mark.name[mark.name_length - 1] == '\n';
		pl_timeline_instant(converter->timeline, &mark);
		return true;
	case PL_TIMELINE_AS_SPAN_BEGIN:
		name_by_field(&mark, PL_TIMELINE_SPAN, sample, style);
		pl_timeline_open(converter->timeline, &mark);
		return true;
	case PL_TIMELINE_AS_SPAN_END:
		name_by_field(&mark, PL_TIMELINE_SPAN, sample, style);
		return pl_timeline_close(converter->timeline, &mark);
	case PL_TIMELINE_AS_COUNTER:
		name_by_field(&mark, "counter", sample, style);
		pl_timeline_counter(converter->timeline, &mark, pl_style_number(style, sample, 1));
		return true;
	case PL_TIMELINE_AS_CALL_ENTRY:
	case PL_TIMELINE_AS_CALL_EXIT:
		return show_call(converter, sample, style, mark);
	case PL_TIMELINE_AS_SWITCH:
		show_switch(converter, sample, style, mark);
		return false;
	case PL_TIMELINE_AS_WAKING:
	case PL_TIMELINE_AS_WAKEUP:
		if (converter->sched_states && has_every_switch(converter, sample->event))
			instant->starts_arrow = pl_sched_states_wake(converter->sched_states, sample, style);
		return false;
	case PL_TIMELINE_AS_EXEC:
		take_command_line(converter, sample, style);
		return false;
	default:
		return false;
	}
}

/* A mark for a call that "probelet trace" recorded. Its name may be in @spare. */
static struct pl_timeline_mark mark_call(struct converter *converter, const struct pl_traced_call *call,
					 struct pl_task *unknown, char spare[PL_CALL_NAME_SIZE])
{
	struct pl_timeline_mark mark = { .time = call->start ?: call->end, .arguments = &converter->arguments };

	*unknown = (struct pl_task){ .pid = call->pid, .tid = call->tid };
	mark.task = pl_tasks_find(converter->printer.stream->tasks, call->tid) ?: unknown;
	pl_timeline_name_mark(&mark, "syscall", pl_call_name(call->syscall, call->number, spare));
	converter->arguments.length = 0;
	return mark;
}

static void enter_traced_call(void *data, const struct pl_traced_call *call)
{
	struct converter *converter = data;
	char spare[PL_CALL_NAME_SIZE];
	struct pl_task unknown;
	struct pl_timeline_mark mark = mark_call(converter, call, &unknown, spare);

	pl_timeline_open(converter->timeline, &mark);
}

static void take_traced_command_line(struct converter *converter, const struct pl_traced_call *call)
{
	g_auto(pl_buffer) line = {};

	if (pl_show_command_line(&line, call))
		pl_lifetimes_set_command_line(converter->lifetimes, call->pid, line.data, line.length);
}

static void end_traced_call(void *data, const struct pl_traced_call *call)
{
	struct converter *converter = data;
	bool is_slice = call->was_entered || (call->start && call->end);
	char spare[PL_CALL_NAME_SIZE];
	struct pl_task unknown;
	struct pl_timeline_mark mark = mark_call(converter, call, &unknown, spare);

	take_traced_command_line(converter, call);
	if (is_slice && !call->was_entered)
		pl_timeline_open(converter->timeline, &mark);
	pl_put_char(&converter->arguments, ',');
	pl_show_call_json(&converter->arguments, call);
	if (is_slice)
		mark.time = call->end ?: converter->last_time;
	if (is_slice && !call->end)
		pl_put_text(&converter->arguments, PL_TIMELINE_UNFINISHED);
	if (!is_slice || !pl_timeline_close(converter->timeline, &mark))
		pl_timeline_instant(converter->timeline, &mark);
}

static void show_sample(struct converter *converter, const struct pl_item *item)
{
	struct pl_buffer *arguments = &converter->arguments;
	struct pl_timeline_mark mark = { .task = item->task, .time = item->sample.time, .arguments = arguments };

	enum pl_trace_event traced = pl_calls_feed(converter->calls, item);

	arguments->length = 0;
	if (traced == PL_TRACE_SIGNAL || traced == PL_TRACE_TASK_EXIT) {
		put_key(arguments, "fields");
		pl_show_task_event(arguments, traced, &item->sample, true);
	} else if (traced == PL_TRACE_OTHER && !show_styled(converter, &item->sample, &mark)) {
		if (pl_sample_is_profile(&item->sample) && pl_timeline_sample(converter->timeline, item))
			return;
		arguments->length = 0;
		put_arguments(&converter->printer, &item->sample);
	} else {
		return;
	}
	pl_timeline_name_mark(&mark, "event", item->sample.event->name);
	pl_timeline_instant(converter->timeline, &mark);
}

/* The stack of a wait goes with its state, where there is one. The run's own two events have no thread. */
static void show_wall_event(struct converter *converter, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;
	struct pl_timeline_mark mark = { .task = item->task, .time = sample->time, .arguments = &converter->arguments };

	/* That takes the command line of an exec, and draws nothing. */
	show_styled(converter, sample, &mark);
	converter->arguments.length = 0;
	if (converter->wall_states)
		put_arguments_but_stack(&converter->printer, sample);
	else
		put_arguments(&converter->printer, sample);
	pl_timeline_name_mark(&mark, "event", sample->event->name);
	if (sample->tid)
		pl_timeline_instant(converter->timeline, &mark);
	else
		pl_timeline_global_instant(converter->timeline, &mark);
}

/* The calls that "probelet trace" recorded end by an event of their own. */
static void end_thread(struct converter *converter, const struct pl_sample *exit)
{
	static const char *const categories[] = { "syscalls", "raw_syscalls", PL_TIMELINE_SPAN };

	for (size_t i = 0; i < G_N_ELEMENTS(categories); i++)
		pl_timeline_abandon(converter->timeline, exit->tid, categories[i], exit->time);
}

static void show_loss(struct converter *converter, const struct pl_item *item)
{
	u32 cpu = item->sample.cpu;

	pl_timeline_loss(converter->timeline, item->count, cpu, item->sample.time ?: converter->last_time);
	if (cpu < MAX_CPUS)
		converter->turns[cpu].tid = 0;
	if (converter->sched_states)
		pl_sched_states_loss(converter->sched_states);
}

static bool take_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct converter *converter = pl_container_of(sink, struct converter, sink);

	if (pl_item_is_event(item))
		converter->last_time = MAX(converter->last_time, item->sample.time);
	pl_lifetimes_feed(converter->lifetimes, item);
	if (converter->wall_states)
		pl_wall_states_feed(converter->wall_states, item);
	if (converter->functions && pl_function_slices_feed(converter->functions, item))
		return pl_buffer_check(converter->out, error);
	if (pl_item_is_event(item) && item->sample.event->role == PL_ROLE_WALL)
		show_wall_event(converter, item);
	else if (pl_item_is_event(item))
		show_sample(converter, item);
	else if (item->kind == PL_ITEM_LOST && item->count)
		show_loss(converter, item);
	else if (item->kind == PL_ITEM_EXIT)
		end_thread(converter, &item->sample);
	return pl_buffer_check(converter->out, error);
}

static bool finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct converter *converter = pl_container_of(sink, struct converter, sink);

	pl_calls_finish(converter->calls);
	if (converter->functions)
		pl_function_slices_finish(converter->functions);
	if (converter->sched_states)
		pl_sched_states_finish(converter->sched_states, converter->last_time);
	if (converter->wall_states)
		pl_wall_states_finish(converter->wall_states);
	pl_timeline_finish(converter->timeline, converter->last_time);
	pl_lifetimes_finish(converter->lifetimes);
	converter->writer->finish(converter->writer, summary, converter->last_time);
	return pl_buffer_flush(converter->out, error);
}

static void free_sink(struct pl_sink *sink)
{
	struct converter *converter = pl_container_of(sink, struct converter, sink);

	pl_calls_free(converter->calls);
	pl_function_slices_free(converter->functions);
	pl_sched_states_free(converter->sched_states);
	pl_wall_states_free(converter->wall_states);
	pl_lifetimes_free(converter->lifetimes);
	pl_timeline_free(converter->timeline);
	converter->writer->free(converter->writer);
	pl_buffer_clear(&converter->arguments);
	g_free(converter->styles);
	g_free(converter);
}

static void name_calls(struct converter *converter, const char *arch)
{
	for (int number = 0; number < PL_SYSCALL_LIMIT; number++) {
		converter->call_names[0][number] = pl_syscall_name_on(arch, false, number);
		converter->call_names[1][number] = pl_syscall_name_on(arch, true, number);
	}
}

/* Takes over @writer, which writes to @out. */
static struct pl_sink *sink_new(struct pl_timeline_writer *writer, struct pl_buffer *out, struct pl_stream *stream)
{
	struct converter *converter = g_new0(struct converter, 1);

	converter->sink = (struct pl_sink){ .item = take_item, .finish = finish, .free = free_sink };
	converter->out = out;
	converter->has_every_task = pl_catalog_is_system_wide(stream->catalog) && !stream->keeps_some_tasks;
	converter->printer = (struct pl_printer){ .out = &converter->arguments, .stream = stream };
	converter->calls = pl_calls_new(stream->catalog, enter_traced_call, end_traced_call, converter);
	converter->styles = pl_event_styles(stream->catalog);
	name_calls(converter, stream->catalog->host.arch ?: "");
	converter->writer = writer;
	converter->timeline = pl_timeline_new(writer);
	converter->lifetimes = pl_lifetimes_new(writer, stream);
	if (writer->shows_states && pl_catalog_has_wall(stream->catalog))
		converter->wall_states = pl_wall_states_new(converter->timeline, stream);
	else if (writer->shows_states)
		converter->sched_states = pl_sched_states_new(converter->timeline, stream->tasks);
	converter->functions = pl_function_slices_new(converter->timeline, stream);
	return &converter->sink;
}

struct pl_sink *pl_perfetto_sink_new(struct pl_buffer *out, struct pl_stream *stream)
{
	return sink_new(pl_trace_event_writer_new(out, stream), out, stream);
}

struct pl_sink *pl_pftrace_sink_new(struct pl_buffer *out, struct pl_stream *stream)
{
	return sink_new(pl_pftrace_writer_new(out, stream), out, stream);
}
