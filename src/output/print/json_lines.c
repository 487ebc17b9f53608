/* The lines of --format json. */
#include "output/print/event_fields.h"
#include "output/print/hints.h"
#include "stream/statistics.h"

static inline void put_address(struct pl_buffer *out, const char *key, u64 address)
{
	pl_put_text(out, key);
	pl_put_text(out, "\"0x");
	pl_put_hex(out, address, 0);
	pl_put_char(out, '"');
}

static inline void put_number(struct pl_buffer *out, const char *key, u64 number, bool is_known)
{
	pl_put_text(out, key);
	if (is_known)
		pl_put_unsigned(out, number);
	else
		pl_put_text(out, "null");
}

static inline void put_name(struct pl_buffer *out, const char *key, const char *name)
{
	pl_put_text(out, key);
	if (name)
		pl_put_json_text(out, name);
	else
		pl_put_text(out, "null");
}

void pl_print_json_source(struct pl_buffer *out, const struct pl_frame *frame)
{
	static const char *const kinds[] = {
		[PL_FRAME_NATIVE] = "",
		[PL_FRAME_INLINED] = ",\"inlined\":true",
		[PL_FRAME_PYTHON] = ",\"language\":\"python\"",
		[PL_FRAME_TRUNCATED] = ",\"truncated\":true",
	};

	if (frame->file) {
		put_name(out, ",\"file\":", frame->file);
		put_number(out, ",\"line\":", frame->line, frame->line);
	}
	pl_put_text(out, kinds[frame->kind]);
}

static void put_place(struct pl_buffer *out, const struct pl_frame *frame)
{
	put_name(out, ",\"symbol\":", frame->symbol);
	put_name(out, ",\"dso\":", frame->dso);
	pl_print_json_source(out, frame);
}

void pl_print_json_frame(struct pl_printer *printer, const struct pl_frame *frame)
{
	put_address(printer->out, "{\"ip\":", frame->ip);
	put_place(printer->out, frame);
	pl_put_char(printer->out, '}');
}

void pl_print_json_stack(struct pl_printer *printer, const struct pl_sample *sample)
{
	struct pl_buffer *out = printer->out;
	size_t count;
	const struct pl_frame *frames = pl_stacks_of_sample(printer->stream->stacks, sample, &count);

	pl_put_char(out, '[');
	for (size_t i = 0; i < count; i++) {
		pl_put_text(out, i ? "," : "");
		pl_print_json_frame(printer, &frames[i]);
	}
	pl_put_char(out, ']');
}

/* The kernel pads a payload to four bytes short of a multiple of eight. */
static void put_payload(struct pl_buffer *out, const u8 *bytes, size_t size, bool needs_padding)
{
	size_t length = pl_payload_text_length(bytes, size);

	pl_put_text(out, ",\"raw\":\"");
	for (size_t i = 0; i < size; i++)
		pl_put_hex(out, bytes[i], 2);
	if (needs_padding)
		pl_put_repeated(out, '0', 2 * (PL_ROUND_UP(size + 4, 8) - 4 - size));
	pl_put_char(out, '"');
	if (length) {
		pl_put_text(out, ",\"text\":");
		pl_put_json_string(out, bytes, length);
	}
}

static void print_fields(struct pl_printer *printer, const struct pl_sample *sample)
{
	const struct pl_member *payload = pl_event_payload(sample->event);
	struct pl_value fields = pl_sample_fields(sample);
	struct pl_buffer stacks = {};

	printer->pid = sample->pid;
	printer->aside = &stacks;
	if (printer->json_fields)
		pl_event_fields_print(printer->json_fields, printer, sample);
	else
		pl_print_json_value(printer, &fields);
	if (stacks.length)
		pl_print_stacks_aside(printer, &pl_json_syntax);
	printer->aside = NULL;
	if (payload) {
		struct pl_value whole = pl_value_member(&fields, payload);
		size_t size;
		const u8 *bytes = pl_value_bytes(&whole, &size);

		put_payload(printer->out, bytes, size, true);
	}
}

void pl_print_json_payload(struct pl_printer *printer, const struct pl_sample *sample)
{
	pl_put_text(printer->out, ",\"fields\":");
	if (sample->event->fields && sample->has & PERF_SAMPLE_RAW) {
		print_fields(printer, sample);
		return;
	}
	pl_put_text(printer->out, "{}");
	if (pl_sample_has_payload(sample))
		put_payload(printer->out, sample->raw, sample->raw_size, false);
}

/* api/batch.c gives Python the same members. */
static void print_sample(struct pl_printer *printer, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;
	struct pl_buffer *out = printer->out;

	put_name(out, "{\"type\":\"event\",\"event\":", sample->event->name);
	put_number(out, ",\"time\":", sample->time, sample->has & PERF_SAMPLE_TIME);
	if (printer->time_of_day && sample->has & PERF_SAMPLE_TIME)
		pl_print_json_wall_time(printer, sample->time);
	put_number(out, ",\"cpu\":", sample->cpu, sample->cpu != PL_NO_CPU);
	pl_put_text(out, ",\"pid\":");
	pl_put_signed(out, sample->pid);
	pl_put_text(out, ",\"tid\":");
	pl_put_signed(out, sample->tid);
	pl_put_text(out, ",\"comm\":");
	pl_put_json_string(out, item->task->comm, item->task->comm_length);
	pl_print_json_payload(printer, sample);
	if (sample->has & PERF_SAMPLE_IP)
		put_address(out, ",\"ip\":", sample->ip);
	if (sample->has & PERF_SAMPLE_IP && pl_sample_is_profile(sample)) {
		struct pl_frame frame = pl_stacks_of_ip(printer->stream->stacks, sample);

		put_place(out, &frame);
	}
	if (sample->has & PERF_SAMPLE_ADDR)
		put_address(out, ",\"addr\":", sample->addr);
	if (sample->has & PERF_SAMPLE_PERIOD || pl_sample_is_profile(sample))
		put_number(out, ",\"period\":", sample->period, true);
	if (pl_sample_has_stack(sample)) {
		pl_put_text(out, ",\"stack\":");
		pl_print_json_stack(printer, sample);
	}
	pl_put_text(out, "}\n");
}

void pl_print_json_item(struct pl_printer *printer, const struct pl_item *item)
{
	if (item->kind == PL_ITEM_SAMPLE) {
		print_sample(printer, item);
	} else if (item->kind == PL_ITEM_LOST && item->count) {
		put_number(printer->out, "{\"type\":\"lost\",\"cpu\":", item->sample.cpu,
			   item->sample.cpu != PL_NO_CPU);
		put_number(printer->out, ",\"count\":", item->count, true);
		pl_put_text(printer->out, "}\n");
	}
}

static void put_statistic(struct pl_buffer *out, const struct pl_statistic *statistic)
{
	const char *detail = pl_statistic_detail_name(statistic->kind);

	put_name(out, "{\"kind\":", pl_statistic_kind_name(statistic->kind));
	if (statistic->script)
		put_name(out, ",\"script\":", statistic->script);
	if (statistic->name)
		put_name(out, ",\"name\":", statistic->name);
	put_number(out, ",\"count\":", statistic->count, true);
	if (detail) {
		put_name(out, ",", detail);
		put_number(out, ":", statistic->detail, true);
	}
	pl_put_char(out, '}');
}

static void put_statistics(struct pl_buffer *out, const GArray *statistics)
{
	pl_put_text(out, ",\"statistics\":[");
	for (guint i = 0; i < statistics->len; i++) {
		if (i)
			pl_put_char(out, ',');
		put_statistic(out, &g_array_index(statistics, struct pl_statistic, i));
	}
	pl_put_char(out, ']');
}

void pl_print_json_summary(struct pl_printer *printer, const struct pl_summary *summary)
{
	struct pl_buffer *out = printer->out;

	put_number(out, "{\"type\":\"summary\",\"events\":", summary->events, true);
	put_number(out, ",\"lost\":", summary->lost, true);
	put_number(out, ",\"filtered\":", summary->filtered, true);
	if (summary->throttled)
		put_number(out, ",\"throttled\":", summary->throttled, true);
	if (summary->statistics && summary->statistics->len)
		put_statistics(out, summary->statistics);
	pl_put_text(out, summary->cut ? ",\"cut\":true}\n" : "}\n");
}
