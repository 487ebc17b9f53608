/* A trace's lines, in the layout of perf trace. */
#include "output/print/hints.h"
#include "systrace/output/lines.h"
#include "systrace/show.h"
#include "base/clock.h"

#define RESULT_COLUMN 70 /* counted from the thread's name */
#define MAX_INDENTED 32	 /* levels; a deeper line has its depth as a number */

#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define RED "\033[31m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"
#define PLAIN "\033[0m"

static inline void paint(struct pl_trace_lines *lines, const char *colour)
{
	if (lines->colour)
		pl_put_text(lines->printer.out, colour);
}

void pl_trace_set_origin(struct pl_trace_lines *lines, u64 time)
{
	if (!lines->has_origin)
		lines->origin = time;
	lines->has_origin = true;
}

void pl_put_milliseconds(struct pl_buffer *out, u64 nanoseconds, unsigned int width)
{
	u64 microseconds = (nanoseconds + 500) / 1000;

	pl_put_padded(out, microseconds / 1000, width - 4, ' ');
	pl_put_char(out, '.');
	pl_put_padded(out, microseconds % 1000, 3, '0');
}

static void print_time_of_day(const struct pl_printer *printer, u64 time)
{
	u64 shown = pl_shown_time(printer, time);

	pl_print_seconds(printer, printer->out, shown, 0);
	pl_put_padded(printer->out, shown % PL_SECOND / 1000, 6, '0');
}

/* @duration may be NULL. */
static void print_times(struct pl_trace_lines *lines, u64 time, const u64 *duration)
{
	struct pl_buffer *out = lines->printer.out;

	pl_trace_set_origin(lines, time);
	paint(lines, FAINT);
	if (lines->printer.time_of_day)
		print_time_of_day(&lines->printer, time);
	else
		pl_put_milliseconds(out, time - MIN(time, lines->origin), 10);
	if (duration) {
		pl_put_text(out, " (");
		pl_put_milliseconds(out, *duration, 6);
		pl_put_text(out, " ms): ");
	} else {
		pl_put_text(out, " (         ): ");
	}
	paint(lines, PLAIN);
}

static void print_thread(struct pl_trace_lines *lines, s32 tid, const struct pl_task *task)
{
	struct pl_buffer *label = &lines->label;

	if (!label->length || tid != lines->task.tid || memcmp(task->comm, lines->task.comm, sizeof(task->comm))) {
		lines->task = *task;
		lines->task.tid = tid;
		label->length = 0;
		pl_put_escaped(label, task->comm, task->comm_length);
		pl_put_char(label, '/');
		pl_put_signed(label, tid);
		pl_put_char(label, ' ');
	}
	pl_put(lines->printer.out, label->data, label->length);
}

static void indent(struct pl_trace_lines *lines)
{
	struct pl_buffer *out = lines->printer.out;

	if (!lines->depth)
		return;
	pl_put_repeated(out, ' ', (size_t)2 * MIN(lines->depth, MAX_INDENTED));
	if (lines->depth <= MAX_INDENTED)
		return;
	pl_put_char(out, '<');
	pl_put_unsigned(out, lines->depth);
	pl_put_text(out, "> ");
}

/* For a line whose times have just been printed. */
static u64 find_result_column(const struct pl_trace_lines *lines)
{
	return pl_buffer_position(lines->printer.out) + RESULT_COLUMN + (lines->colour ? strlen(BOLD PLAIN) : 0);
}

static void start_result(struct pl_buffer *out, u64 column)
{
	pl_put_repeated(out, ' ', column - MIN(column, pl_buffer_position(out)));
	pl_put_text(out, " = ");
}

void pl_trace_print_call(struct pl_trace_lines *lines, const struct pl_traced_call *call, const struct pl_task *task,
			 enum pl_call_line kind)
{
	struct pl_buffer *out = lines->printer.out;
	bool has_returned = kind != PL_LINE_ENTRY && call->end;
	u64 duration = call->end - call->start;
	char spare[PL_CALL_NAME_SIZE];

	print_times(lines, kind == PL_LINE_CONTINUED ? call->end : call->start,
		    has_returned && call->start ? &duration : NULL);

	u64 result_column = find_result_column(lines);

	print_thread(lines, call->tid, task);
	indent(lines);
	if (kind == PL_LINE_CONTINUED)
		pl_put_text(out, " ... [continued]: ");
	paint(lines, BOLD);
	pl_put_text(out, pl_call_name(call->syscall, call->number, spare));
	paint(lines, PLAIN);
	pl_put_char(out, '(');
	pl_show_arguments(out, call, kind == PL_LINE_CONTINUED && call->was_entered);
	if (kind == PL_LINE_ENTRY) {
		pl_put_text(out, ") ...\n");
		return;
	}
	pl_put_char(out, ')');
	start_result(out, result_column);

	bool has_failed = has_returned && pl_trace_is_error(call->result);

	if (has_failed)
		paint(lines, RED);
	pl_show_result(out, call);
	if (has_failed)
		paint(lines, PLAIN);
	pl_put_char(out, '\n');
}

static void print_fields(struct pl_printer *printer, const struct pl_sample *sample)
{
	struct pl_value fields = pl_sample_fields(sample);
	struct pl_members walk;
	const char *separator = "";

	for (pl_members_start(&walk, fields.type); pl_members_next(&walk); separator = ", ") {
		struct pl_value value = pl_value_member(&fields, &walk.member);

		pl_put_text(printer->out, separator);
		if (sample->event->role != PL_ROLE_PRINT) {
			pl_put_escaped(printer->out, walk.member.name, strlen(walk.member.name));
			pl_put_text(printer->out, ": ");
		}
		pl_print_value(printer, &value);
	}
}

/* The note has the arguments, a line break, and the lines of the stack. */
void pl_trace_note_function(const struct pl_trace_lines *lines, struct pl_function_call *call,
			    const struct pl_sample *entry)
{
	struct pl_printer printer = lines->printer;

	printer.out = &call->note;
	printer.pid = entry->pid;
	if (entry->event->fields)
		print_fields(&printer, entry);
	pl_put_char(printer.out, '\n');
	pl_print_stack(&printer, entry);
}

/* The stack shows only later that a call was left, so the lines between its braces need not all be its own. */
static const char *remark_on(const struct pl_function_call *call, bool closes_brace)
{
	if (call->how == PL_CALL_UNFINISHED)
		return "? (unfinished)";
	if (call->how == PL_CALL_SUSPENDED)
		return closes_brace ? "? (suspended or left, somewhere above)" : "? (suspended or left)";
	return closes_brace ? "? (no return seen; left somewhere above)" : "? (no return seen)";
}

static void print_ending(struct pl_trace_lines *lines, const struct pl_function_call *call, bool closes_brace,
			 u64 result_column)
{
	struct pl_buffer *out = lines->printer.out;

	lines->printer.pid = call->task.pid;
	if (call->how != PL_CALL_RETURNED) {
		start_result(out, result_column);
		paint(lines, YELLOW);
		pl_put_text(out, remark_on(call, closes_brace));
		paint(lines, PLAIN);
	} else if (call->result.type) {
		start_result(out, result_column);
		pl_print_value(&lines->printer, &call->result);
	}
	if (call->lost_meanwhile) {
		paint(lines, RED);
		pl_put_text(out, " (events lost meanwhile)");
		paint(lines, PLAIN);
	}
}

void pl_trace_print_function(struct pl_trace_lines *lines, const struct pl_function_call *call, enum pl_call_line kind)
{
	struct pl_buffer *out = lines->printer.out;
	const struct pl_buffer *note = &call->note;
	size_t arguments = note->length ? (char *)memchr(note->data, '\n', note->length) - note->data : 0;
	bool is_end = kind == PL_LINE_CONTINUED, closes_brace = is_end && call->tree;
	u64 duration = call->end - call->start;

	print_times(lines, is_end ? call->end : call->start,
		    kind != PL_LINE_ENTRY && pl_function_call_is_timed(call) ? &duration : NULL);

	u64 result_column = find_result_column(lines);

	print_thread(lines, is_end ? call->end_tid : call->task.tid, &call->task);
	if (call->goroutine) {
		pl_put_text(out, "[0x");
		pl_put_hex(out, call->goroutine, 0);
		pl_put_text(out, "] ");
	}
	indent(lines);
	if (is_end)
		pl_put_text(out, closes_brace ? "} " : " ... [continued]: ");
	paint(lines, BOLD);
	pl_put_escaped(out, call->function, strlen(call->function));
	paint(lines, PLAIN);
	if (!closes_brace) {
		pl_put_char(out, '(');
		pl_put(out, note->data, arguments);
		pl_put_char(out, ')');
	}
	if (kind == PL_LINE_ENTRY)
		pl_put_text(out, " {");
	else
		print_ending(lines, call, closes_brace, result_column);
	if (is_end)
		pl_put_char(out, '\n');
	else
		pl_put(out, note->data + arguments, note->length - arguments);
}

/* The record is padded with zeros, and a script's own text may end in a newline or have no NUL. */
static void print_payload(struct pl_buffer *out, const u8 *raw, size_t size)
{
	size_t length = size;
	bool is_text = true;

	while (length && !raw[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		is_text &= !g_ascii_iscntrl(raw[i]) || raw[i] == '\n' || raw[i] == '\t';
	if (length && is_text && g_utf8_validate_len((const char *)raw, length, NULL)) {
		pl_put_escaped(out, raw, length - (raw[length - 1] == '\n'));
		return;
	}
	for (size_t i = 0; i < size; i++) {
		if (i)
			pl_put_char(out, ' ');
		pl_put_hex(out, raw[i], 2);
	}
}

static void print_other(struct pl_trace_lines *lines, const struct pl_sample *sample)
{
	struct pl_printer *printer = &lines->printer;

	paint(lines, CYAN);
	pl_put_escaped(printer->out, sample->event->name, strlen(sample->event->name));
	paint(lines, PLAIN);
	pl_put_char(printer->out, '(');
	printer->pid = sample->pid;
	if (sample->event->fields && sample->has & PERF_SAMPLE_RAW) {
		print_fields(printer, sample);
	} else if (pl_sample_has_payload(sample)) {
		print_payload(printer->out, sample->raw, sample->raw_size);
	} else if (sample->has & PERF_SAMPLE_IP) {
		struct pl_frame frame = pl_stacks_of_ip(printer->stream->stacks, sample);

		pl_print_frame(printer, &frame);
	}
	pl_put_char(printer->out, ')');
}

void pl_trace_print_event(struct pl_trace_lines *lines, const struct pl_item *item, enum pl_trace_event kind)
{
	struct pl_buffer *out = lines->printer.out;

	print_times(lines, item->sample.time, NULL);
	print_thread(lines, item->sample.tid, item->task);
	indent(lines);
	if (kind == PL_TRACE_OTHER) {
		print_other(lines, &item->sample);
	} else {
		paint(lines, YELLOW);
		pl_put_text(out, kind == PL_TRACE_SIGNAL ? "--- " : "+++ ");
		pl_show_task_event(out, kind, &item->sample, false);
		pl_put_text(out, kind == PL_TRACE_SIGNAL ? " ---" : " +++");
		paint(lines, PLAIN);
	}
	pl_put_char(out, '\n');
	if (kind != PL_TRACE_TASK_EXIT)
		pl_print_stack(&lines->printer, &item->sample);
}

void pl_trace_print_loss(struct pl_trace_lines *lines, const struct pl_item *item)
{
	struct pl_buffer *out = lines->printer.out;

	print_times(lines, item->sample.time, NULL);
	paint(lines, RED);
	pl_put_format(out, "LOST %" PRIu64 " event%s", item->count, item->count == 1 ? "" : "s");
	if (item->sample.cpu != PL_NO_CPU)
		pl_put_format(out, " on CPU %u", item->sample.cpu);
	paint(lines, PLAIN);
	pl_put_char(out, '\n');
}
