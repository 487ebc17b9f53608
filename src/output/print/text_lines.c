/* The lines of --format text. */
#include "output/print/event_fields.h"
#include "output/print/hints.h"
#include "output/print/line_format.h"

#define COMM_COLUMNS 16
#define TID_END (COMM_COLUMNS + 8)
#define DUMP_ROW 8
#define NANOSECONDS 1000000000

G_GNUC_NO_INLINE static void make_start(struct pl_line_printer *lines, const struct pl_item *item)
{
	struct pl_buffer *start = &lines->start;
	const struct pl_sample *sample = &item->sample;
	u64 shown_time = pl_shown_time(&lines->printer, sample->time);

	lines->task = *item->task;
	lines->cpu = sample->cpu;
	lines->second = sample->time - shown_time % NANOSECONDS;
	start->length = 0;
	pl_put_repeated(start, ' ', COMM_COLUMNS - MIN(item->task->comm_length, COMM_COLUMNS));
	pl_put_escaped(start, item->task->comm, item->task->comm_length);
	pl_put_char(start, ' ');
	if (sample->tid >= 0)
		pl_put_padded(start, sample->tid, 7, ' ');
	else
		pl_put_text(start, "     -1");
	if (sample->cpu != PL_NO_CPU) {
		pl_put_text(start, " [");
		pl_put_padded(start, sample->cpu, 3, '0');
		pl_put_char(start, ']');
	}
	pl_put_char(start, ' ');
	pl_print_seconds(&lines->printer, start, shown_time, 5);
	pl_buffer_reserve(start, PL_BLOCK);
}

static bool shares_start(const struct pl_line_printer *lines, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;

	if (!lines->start.length || sample->tid != lines->task.tid || sample->cpu != lines->cpu)
		return false;
	if (sample->time < lines->second || sample->time - lines->second >= NANOSECONDS)
		return false;
	return memcmp(item->task->comm, lines->task.comm, sizeof(lines->task.comm)) == 0;
}

static void print_heading(struct pl_line_printer *lines, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;
	struct pl_buffer *out = lines->printer.out;

	if (!shares_start(lines, item))
		make_start(lines, item);

	char *to = pl_buffer_reserve(out, lines->start.length + PL_BLOCK);

	to = pl_write_blocks(to, lines->start.data, lines->start.length);
	pl_buffer_end_at(out, pl_write_nanoseconds(to, sample->time - lines->second));
}

G_GNUC_NO_INLINE static void print_place(struct pl_printer *printer, const struct pl_sample *sample)
{
	struct pl_buffer *out = printer->out;

	pl_put_text(out, " period=");
	pl_put_unsigned(out, sample->period);
	if (sample->has & PERF_SAMPLE_ADDR) {
		pl_put_text(out, " addr=0x");
		pl_put_hex(out, sample->addr, 0);
	}
	if (sample->has & PERF_SAMPLE_IP) {
		struct pl_frame frame = pl_stacks_of_ip(printer->stream->stacks, sample);

		pl_put_text(out, " ip=0x");
		pl_put_hex(out, sample->ip, 0);
		pl_put_char(out, ' ');
		pl_print_frame(printer, &frame);
	}
}

/* In perf's layout, which other programs parse. */
G_GNUC_NO_INLINE static void print_dump(struct pl_buffer *out, const struct pl_sample *sample)
{
	const u8 *raw = sample->raw;
	const char *title = pl_event_is_bpf_output(sample->event) ? "      BPF output: " : "      raw record: ";
	size_t length = pl_payload_text_length(raw, sample->raw_size);

	for (u32 row = 0; row < sample->raw_size; row += DUMP_ROW) {
		u32 count = MIN(sample->raw_size - row, DUMP_ROW);

		pl_put_text(out, row == 0 ? title : "                  ");
		pl_put_hex(out, row, 4);
		pl_put_char(out, ':');
		for (u32 i = 0; i < count; i++) {
			pl_put_char(out, ' ');
			pl_put_hex(out, raw[row + i], 2);
		}
		pl_put_repeated(out, ' ', (DUMP_ROW - count) * 3 + 2);
		for (u32 i = 0; i < count; i++)
			pl_put_char(out, g_ascii_isprint(raw[row + i]) ? (char)raw[row + i] : '.');
		pl_put_repeated(out, ' ', DUMP_ROW - count);
		pl_put_char(out, '\n');
	}
	if (length) {
		pl_put_text(out, "      BPF string: \"");
		pl_put(out, raw, length);
		pl_put_text(out, "\"\n");
	}
}

/* Whether a line could pass for a loss, an event or a note. The cheap tests come first. */
static bool looks_like_own_line(const char *line, size_t length)
{
	bool may_be_loss = length > strlen("LOST ") && memcmp(line, "LOST ", strlen("LOST ")) == 0;
	bool may_be_event = length > TID_END && line[COMM_COLUMNS] == ' ' && g_ascii_isdigit(line[TID_END - 1]);

	if (length >= strlen("probelet: ") && memcmp(line, "probelet: ", strlen("probelet: ")) == 0)
		return true;
	if (!may_be_loss && !may_be_event)
		return false;

	g_autofree char *text = g_strndup(line, length);

	return g_regex_match_simple("^(LOST \\d+ event|.{16} +\\d+ (\\[\\d+\\] )? *[\\d:]+\\.\\d+:)", text, G_REGEX_RAW,
				    0);
}

/* What a script gave to print(), as a line of its own. */
G_GNUC_NO_INLINE static bool print_message(struct pl_buffer *out, const struct pl_sample *sample)
{
	struct pl_value fields = pl_sample_fields(sample);

	if (!fields.type || fields.type->count != 1)
		return false;

	struct pl_value member = pl_value_member(&fields, &fields.type->members[0]);
	size_t length;
	const char *message = pl_value_text(&member, &length);

	length -= length && message[length - 1] == '\n';
	if (looks_like_own_line(message, length)) {
		pl_put_format(out, "\\x%02x", (u8)*message++);
		length--;
	}
	/* Traced text must not start a line. */
	if (sample->raw_size > PL_PRINT_BREAKS_LINE && sample->raw[PL_PRINT_BREAKS_LINE] == 1)
		pl_put_escaped(out, message, length);
	else
		pl_put_lines(out, message, length);
	pl_put_char(out, '\n');
	return true;
}

static void print_sample(struct pl_line_printer *lines, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;
	struct pl_printer *printer = &lines->printer;

	printer->pid = sample->pid;
	if (sample->event->role == PL_ROLE_PRINT && print_message(printer->out, sample)) {
		pl_print_stack(printer, sample);
		return;
	}
	print_heading(lines, item);
	printer->aside = &lines->stacks;
	pl_event_fields_print(lines->fields, printer, sample);
	if (pl_sample_is_profile(sample))
		print_place(printer, sample);
	pl_put_char(printer->out, '\n');
	if (G_UNLIKELY(lines->stacks.length))
		pl_print_stacks_aside(printer, &pl_text_syntax);
	if (!pl_sample_has_stack(sample) && !pl_sample_has_payload(sample))
		return;
	pl_print_stack(printer, sample);
	if (pl_sample_has_payload(sample))
		print_dump(printer->out, sample);
	pl_put_char(printer->out, '\n');
}

G_GNUC_NO_INLINE static void print_loss(struct pl_buffer *out, const struct pl_item *item)
{
	pl_put_text(out, "LOST ");
	pl_put_unsigned(out, item->count);
	pl_put_text(out, item->count == 1 ? " event" : " events");
	if (item->sample.cpu != PL_NO_CPU) {
		pl_put_text(out, " on CPU ");
		pl_put_unsigned(out, item->sample.cpu);
	}
	pl_put_char(out, '\n');
}

void pl_print_text_item(struct pl_line_printer *lines, const struct pl_item *item)
{
	if (item->kind == PL_ITEM_SAMPLE)
		print_sample(lines, item);
	else if (item->kind == PL_ITEM_LOST && item->count)
		print_loss(lines->printer.out, item);
}
