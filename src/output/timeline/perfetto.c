/* A timeline in Trace Event JSON, for the Perfetto UI and Chromium's trace viewer. */
#include "output/formats.h"

#include "output/print/printer.h"
#include "output/timeline/event_styles.h"
#include "output/timeline/function_slices.h"
#include "output/timeline/timeline.h"
#include "systrace/show.h"

#include "runtime/shared.h"

#define MAX_CPUS 8192

/* What a CPU has run since the last switch. */
struct turn {
	u64 start;
	s32 tid; /* 0 when it is idle, or not known */
};

struct perfetto {
	struct pl_sink sink;
	struct pl_buffer *out;
	struct pl_timeline *timeline;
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

static void put_arguments(struct pl_printer *printer, const struct pl_sample *sample)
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
	if (pl_sample_is_profile(sample) || pl_sample_has_stack(sample)) {
		put_key(out, "perf_stack");
		pl_print_json_stack(printer, sample);
	}
}

static struct pl_value field(const struct pl_sample *sample, const struct pl_event_style *style, int index)
{
	struct pl_value fields = pl_sample_fields(sample);

	return pl_value_member(&fields, &style->fields[index]);
}

static s64 number_field(const struct pl_sample *sample, const struct pl_event_style *style, int index)
{
	struct pl_value value = field(sample, style, index);

	return (s64)pl_value_int(&value);
}

static void name_mark(struct pl_timeline_mark *mark, const char *category, const char *name)
{
	mark->category = category;
	mark->name = name;
	mark->name_length = strlen(name);
}

static void name_by_field(struct pl_timeline_mark *mark, const char *category, const struct pl_sample *sample,
			  const struct pl_event_style *style)
{
	struct pl_value name = field(sample, style, 0);

	mark->category = category;
	mark->name = pl_value_text(&name, &mark->name_length);
}

/* The record does not say which ABI a number is of, but only a 32-bit process has nothing mapped above 4 GiB. */
static const char *call_name(const struct perfetto *perfetto, s32 pid, u64 number)
{
	const struct pl_tasks *tasks = perfetto->printer.stream->tasks;
	bool is_32_bit = pl_tasks_mapping_after(tasks, pid, 0) && !pl_tasks_mapping_after(tasks, pid, UINT32_MAX);

	return (number < PL_SYSCALL_LIMIT ? perfetto->call_names[is_32_bit][number] : NULL) ?: "syscall";
}

static bool show_call(struct perfetto *perfetto, const struct pl_sample *sample, const struct pl_event_style *style,
		      struct pl_timeline_mark mark)
{
	name_mark(&mark, style->call ? "syscalls" : "raw_syscalls",
		  style->call ?: call_name(perfetto, sample->pid, number_field(sample, style, 0)));
	if (style->role == PL_TIMELINE_AS_CALL_EXIT) {
		put_key(&perfetto->arguments, "ret");
		pl_put_signed(&perfetto->arguments, number_field(sample, style, 1));
		return pl_timeline_close(perfetto->timeline, &mark);
	}
	put_arguments(&perfetto->printer, sample);
	pl_timeline_abandon(perfetto->timeline, sample->tid, mark.category, mark.time);
	pl_timeline_open(perfetto->timeline, &mark);
	return true;
}

/* A tracepoint goes through probelet's own rings only to be filtered. */
static bool has_every_switch(const struct perfetto *perfetto, const struct pl_event *event)
{
	bool is_filtered = event->ids->len && g_array_index(event->ids, u64, 0) & PL_ID_OWN;
	bool is_sampled = event->attr.freq || event->attr.sample_period > 1;

	return perfetto->has_every_task && !is_filtered && !is_sampled;
}

/* A turn is drawn only when both of its ends were recorded. */
static void show_turn(struct perfetto *perfetto, const struct pl_sample *sample, const struct pl_event_style *style,
		      struct pl_timeline_mark mark)
{
	struct turn *turn = &perfetto->turns[sample->cpu];

	if (turn->tid && turn->tid == number_field(sample, style, 1)) {
		name_by_field(&mark, "sched", sample, style);
		put_key(&perfetto->arguments, "tid");
		pl_put_signed(&perfetto->arguments, turn->tid);
		pl_timeline_cpu_slice(perfetto->timeline, sample->cpu, turn->start, &mark);
	}
	*turn = (struct turn){ sample->time, (s32)number_field(sample, style, 2) };
}

/* Returns false when the event is still to be shown, as an instant. */
static bool show_styled(struct perfetto *perfetto, const struct pl_sample *sample, struct pl_timeline_mark mark)
{
	const struct pl_event_style *style = &perfetto->styles[sample->event->index];

	switch (sample->has & PERF_SAMPLE_RAW ? style->role : PL_TIMELINE_AS_INSTANT) {
	case PL_TIMELINE_AS_PRINT:
		name_by_field(&mark, "print", sample, style);
		mark.name_length -= mark.name_length && mark.name[mark.name_length - 1] == '\n';
		pl_timeline_instant(perfetto->timeline, &mark);
		return true;
	case PL_TIMELINE_AS_SPAN_BEGIN:
		name_by_field(&mark, PL_TIMELINE_SPAN, sample, style);
		pl_timeline_open(perfetto->timeline, &mark);
		return true;
	case PL_TIMELINE_AS_SPAN_END:
		name_by_field(&mark, PL_TIMELINE_SPAN, sample, style);
		return pl_timeline_close(perfetto->timeline, &mark);
	case PL_TIMELINE_AS_COUNTER:
		name_by_field(&mark, "counter", sample, style);
		put_key(&perfetto->arguments, "value");
		pl_put_signed(&perfetto->arguments, number_field(sample, style, 1));
		pl_timeline_counter(perfetto->timeline, &mark);
		return true;
	case PL_TIMELINE_AS_CALL_ENTRY:
	case PL_TIMELINE_AS_CALL_EXIT:
		return show_call(perfetto, sample, style, mark);
	case PL_TIMELINE_AS_SWITCH:
		if (!has_every_switch(perfetto, sample->event))
			pl_note(perfetto->printer.stream->notes,
				"the timeline has no CPU tracks, which need every switch: record with -a, and use no --filter, --pid or --tid");
		else if (sample->cpu < MAX_CPUS)
			show_turn(perfetto, sample, style, mark);
		return false;
	default:
		return false;
	}
}

/* A mark for a call that "probelet trace" recorded. Its name may be in @spare. */
static struct pl_timeline_mark mark_call(struct perfetto *perfetto, const struct pl_traced_call *call,
					 struct pl_task *unknown, char spare[PL_CALL_NAME_SIZE])
{
	struct pl_timeline_mark mark = { .time = call->start ?: call->end, .arguments = &perfetto->arguments };

	*unknown = (struct pl_task){ .pid = call->pid, .tid = call->tid };
	mark.task = pl_tasks_find(perfetto->printer.stream->tasks, call->tid) ?: unknown;
	name_mark(&mark, "syscall", pl_call_name(call->syscall, call->number, spare));
	perfetto->arguments.length = 0;
	return mark;
}

static void enter_traced_call(void *data, const struct pl_traced_call *call)
{
	struct perfetto *perfetto = data;
	char spare[PL_CALL_NAME_SIZE];
	struct pl_task unknown;
	struct pl_timeline_mark mark = mark_call(perfetto, call, &unknown, spare);

	pl_timeline_open(perfetto->timeline, &mark);
}

static void end_traced_call(void *data, const struct pl_traced_call *call)
{
	struct perfetto *perfetto = data;
	bool is_slice = call->was_entered || (call->start && call->end);
	char spare[PL_CALL_NAME_SIZE];
	struct pl_task unknown;
	struct pl_timeline_mark mark = mark_call(perfetto, call, &unknown, spare);

	if (is_slice && !call->was_entered)
		pl_timeline_open(perfetto->timeline, &mark);
	pl_put_char(&perfetto->arguments, ',');
	pl_show_call_json(&perfetto->arguments, call);
	if (is_slice)
		mark.time = call->end ?: perfetto->last_time;
	if (is_slice && !call->end)
		pl_put_text(&perfetto->arguments, PL_TIMELINE_UNFINISHED);
	if (!is_slice || !pl_timeline_close(perfetto->timeline, &mark))
		pl_timeline_instant(perfetto->timeline, &mark);
}

static void show_sample(struct perfetto *perfetto, const struct pl_item *item)
{
	struct pl_buffer *arguments = &perfetto->arguments;
	struct pl_timeline_mark mark = { .task = item->task, .time = item->sample.time, .arguments = arguments };

	enum pl_trace_event traced = pl_calls_feed(perfetto->calls, item);

	arguments->length = 0;
	if (traced == PL_TRACE_SIGNAL || traced == PL_TRACE_TASK_EXIT) {
		put_key(arguments, "fields");
		pl_show_task_event(arguments, traced, &item->sample, true);
	} else if (traced == PL_TRACE_OTHER && !show_styled(perfetto, &item->sample, mark)) {
		arguments->length = 0;
		put_arguments(&perfetto->printer, &item->sample);
	} else {
		return;
	}
	name_mark(&mark, "event", item->sample.event->name);
	pl_timeline_instant(perfetto->timeline, &mark);
}

/* The calls that "probelet trace" recorded end by an event of their own. */
static void end_thread(struct perfetto *perfetto, const struct pl_sample *exit)
{
	static const char *const categories[] = { "syscalls", "raw_syscalls", PL_TIMELINE_SPAN };

	for (size_t i = 0; i < G_N_ELEMENTS(categories); i++)
		pl_timeline_abandon(perfetto->timeline, exit->tid, categories[i], exit->time);
}

static void show_loss(struct perfetto *perfetto, const struct pl_item *item)
{
	u32 cpu = item->sample.cpu;

	pl_timeline_loss(perfetto->timeline, item->count, cpu, item->sample.time ?: perfetto->last_time);
	if (cpu < MAX_CPUS)
		perfetto->turns[cpu].tid = 0;
}

static bool perfetto_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct perfetto *perfetto = pl_container_of(sink, struct perfetto, sink);

	if (pl_item_is_event(item))
		perfetto->last_time = MAX(perfetto->last_time, item->sample.time);
	if (perfetto->functions && pl_function_slices_feed(perfetto->functions, item))
		return pl_buffer_check(perfetto->out, error);
	if (pl_item_is_event(item))
		show_sample(perfetto, item);
	else if (item->kind == PL_ITEM_LOST && item->count)
		show_loss(perfetto, item);
	else if (item->kind == PL_ITEM_EXIT)
		end_thread(perfetto, &item->sample);
	return pl_buffer_check(perfetto->out, error);
}

static bool perfetto_finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct perfetto *perfetto = pl_container_of(sink, struct perfetto, sink);

	pl_calls_finish(perfetto->calls);
	if (perfetto->functions)
		pl_function_slices_finish(perfetto->functions);
	pl_timeline_finish(perfetto->timeline, perfetto->last_time);
	pl_put_text(perfetto->out, ",\n\"otherData\":");
	pl_print_json_summary(&(struct pl_printer){ .out = perfetto->out }, summary);
	pl_put_text(perfetto->out, "}\n");
	return pl_buffer_flush(perfetto->out, error);
}

static void perfetto_free(struct pl_sink *sink)
{
	struct perfetto *perfetto = pl_container_of(sink, struct perfetto, sink);

	pl_calls_free(perfetto->calls);
	pl_function_slices_free(perfetto->functions);
	pl_timeline_free(perfetto->timeline);
	pl_buffer_clear(&perfetto->arguments);
	g_free(perfetto->styles);
	g_free(perfetto);
}

static void name_calls(struct perfetto *perfetto, const char *arch)
{
	for (int number = 0; number < PL_SYSCALL_LIMIT; number++) {
		perfetto->call_names[0][number] = pl_syscall_name_on(arch, false, number);
		perfetto->call_names[1][number] = pl_syscall_name_on(arch, true, number);
	}
}

struct pl_sink *pl_perfetto_sink_new(struct pl_buffer *out, struct pl_stream *stream)
{
	struct perfetto *perfetto = g_new0(struct perfetto, 1);

	perfetto->sink = (struct pl_sink){ .item = perfetto_item, .finish = perfetto_finish, .free = perfetto_free };
	perfetto->out = out;
	perfetto->has_every_task = pl_catalog_is_system_wide(stream->catalog) && !stream->keeps_some_tasks;
	perfetto->printer = (struct pl_printer){ .out = &perfetto->arguments, .stream = stream };
	perfetto->calls = pl_calls_new(stream->catalog, enter_traced_call, end_traced_call, perfetto);
	perfetto->styles = pl_event_styles(stream->catalog);
	name_calls(perfetto, stream->catalog->host.arch ?: "");
	pl_put_text(out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":");
	perfetto->timeline = pl_timeline_new(out, stream->tasks);
	perfetto->functions = pl_function_slices_new(perfetto->timeline, stream);
	return &perfetto->sink;
}
