#include "output/print/text.h"

#include "output/print/hints.h"
#include "output/print/maps.h"
#include "output/print/plans.h"

#define COMM_COLUMNS 16
#define DUMP_ROW 8
#define MAX_HELD (1024 * 1024)
#define NANOSECONDS 1000000000

struct text_sink {
	struct pl_sink sink;
	struct pl_printer printer;
	struct pl_map_printer maps;
	struct pl_buffer *out;
	struct pl_buffer held; /* the lines of events that came between the rows of a map */
	bool is_json;
	/* The start of the last line, up to the fraction of its second, which the next line most often shares. */
	struct pl_buffer start;
	struct pl_task task;
	u32 cpu;
	u64 second; /* in nanoseconds */
	struct pl_plans *plans;
};

G_GNUC_NO_INLINE static void make_start(struct text_sink *text, const struct pl_item *item)
{
	struct pl_buffer *start = &text->start;
	const struct pl_sample *sample = &item->sample;

	text->task = *item->task;
	text->cpu = sample->cpu;
	text->second = sample->time - sample->time % NANOSECONDS;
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
	pl_put_padded(start, text->second / NANOSECONDS, 5, ' ');
	pl_put_char(start, '.');
	pl_buffer_reserve(start, PL_BLOCK);
}

static void print_heading(struct text_sink *text, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;
	struct pl_buffer *out = text->printer.out;

	if (!text->start.length || sample->tid != text->task.tid || sample->cpu != text->cpu ||
	    sample->time < text->second || sample->time - text->second >= NANOSECONDS ||
	    memcmp(item->task->comm, text->task.comm, sizeof(text->task.comm)))
		make_start(text, item);

	char *to = pl_buffer_reserve(out, text->start.length + PL_BLOCK);

	to = pl_write_blocks(to, text->start.data, text->start.length);
	pl_buffer_end_at(out, pl_write_nanoseconds(to, sample->time - text->second));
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
	size_t length = pl_payload_text_length(raw, sample->raw_size);

	for (u32 row = 0; row < sample->raw_size; row += DUMP_ROW) {
		u32 count = MIN(sample->raw_size - row, DUMP_ROW);

		pl_put_text(out, row					 ? "                  "
				 : pl_event_is_bpf_output(sample->event) ? "      BPF output: "
									 : "      raw record: ");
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

/* What a script gave to print(), as a line of its own. */
G_GNUC_NO_INLINE static bool print_message(struct pl_buffer *out, const struct pl_sample *sample)
{
	struct pl_value fields = pl_sample_fields(sample);

	if (!fields.type || fields.type->count != 1)
		return false;

	struct pl_value member = pl_value_member(&fields, &fields.type->members[0]);
	size_t length;
	const char *message = pl_value_text(&member, &length);

	pl_put_lines(out, message, length);
	if (!length || message[length - 1] != '\n')
		pl_put_char(out, '\n');
	return true;
}

static void print_sample(struct text_sink *text, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;
	struct pl_printer *printer = &text->printer;

	printer->pid = sample->pid;
	if (sample->event->role == PL_ROLE_PRINT && print_message(printer->out, sample))
		return pl_print_stack(printer, sample);
	print_heading(text, item);
	pl_plans_print(text->plans, printer, sample);
	if (pl_sample_is_profile(sample))
		print_place(printer, sample);
	pl_put_char(printer->out, '\n');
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

static void hold_or_release(struct text_sink *text)
{
	text->printer.out = text->maps.open ? &text->held : text->out;
	if (text->maps.open)
		return;
	pl_put(text->out, text->held.data, text->held.length);
	text->held.length = 0;
}

static void end_map(struct text_sink *text)
{
	pl_map_print_end(&text->maps);
	hold_or_release(text);
}

static bool take_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct text_sink *text = pl_container_of(sink, struct text_sink, sink);

	if (item->kind == PL_ITEM_SAMPLE && !pl_item_is_event(item)) {
		pl_map_print_row(&text->maps, &item->sample);
		hold_or_release(text);
	} else if (text->is_json) {
		pl_print_json_item(&text->printer, item);
	} else if (item->kind == PL_ITEM_SAMPLE) {
		print_sample(text, item);
	} else if (item->kind == PL_ITEM_LOST && item->count) {
		print_loss(text->printer.out, item);
	}
	if (text->held.length > MAX_HELD)
		end_map(text);
	return pl_buffer_check(text->out, error);
}

static bool flush(struct pl_sink *sink, GError **error)
{
	return pl_buffer_flush(pl_container_of(sink, struct text_sink, sink)->out, error);
}

static bool finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct text_sink *text = pl_container_of(sink, struct text_sink, sink);

	end_map(text);
	if (text->is_json)
		pl_print_json_summary(&text->printer, summary);
	return flush(sink, error);
}

static void free_sink(struct pl_sink *sink)
{
	struct text_sink *text = pl_container_of(sink, struct text_sink, sink);

	pl_plans_free(text->plans);
	pl_buffer_clear(&text->start);
	pl_buffer_clear(&text->held);
	g_free(text);
}

struct pl_sink *pl_text_sink_new(struct pl_buffer *out, struct pl_stream *stream, const struct pl_text_options *options)
{
	struct text_sink *text = g_new0(struct text_sink, 1);

	text->sink = (struct pl_sink){ take_item, flush, finish, free_sink };
	text->printer = (struct pl_printer){ .out = out, .stream = stream };
	text->out = out;
	text->is_json = options->format == PL_FORMAT_JSON;
	text->maps = (struct pl_map_printer){ text->printer, text->is_json, .top = options->top };
	text->plans = pl_plans_new(stream->catalog, text->is_json);
	text->printer.json_plans = text->is_json ? text->plans : NULL;
	return &text->sink;
}

bool pl_set_format(void *field, const char *argument, GError **error)
{
	if (strcmp(argument, "text") && strcmp(argument, "json"))
		return pl_fail(error, PL_ERROR_USAGE, "'%s' is not a format; the formats are text and json", argument);
	*(enum pl_format *)field = strcmp(argument, "json") ? PL_FORMAT_TEXT : PL_FORMAT_JSON;
	return true;
}
