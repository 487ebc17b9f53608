/* One JSON document with the keys of "perf data convert --to-json", and each sample's event and fields as well. */
#include "output/formats.h"

#include "output/print/event_fields.h"
#include "output/print/printer.h"

#define CONTEXT_BITS 10

/* What settles the text between a sample's time and its address, unless the sample has a stack. */
struct context_key {
	const struct pl_event *event;
	u64 generation;
	u64 ip;
	u64 period;
	u64 task;  /* pid and tid */
	u64 place; /* cpu and cpumode */
};

struct context {
	struct context_key key;
	struct pl_buffer text;
};

struct perf_json {
	struct pl_sink sink;
	struct pl_printer printer;
	bool has_samples;
	u64 generation; /* rises with each record that may change a name or a mapping */
	/* A thread hits the same few places again and again, and finding their symbols is most of the work. */
	struct context contexts[1 << CONTEXT_BITS];
};

static void put_header_text(struct pl_buffer *out, const char *key, const char *text)
{
	pl_put_format(out, "\t\t\"%s\": ", key);
	pl_put_json_text(out, text ?: "");
	pl_put_text(out, ",\n");
}

static void put_header_number(struct pl_buffer *out, const char *key, u64 number)
{
	pl_put_format(out, "\t\t\"%s\": %" PRIu64 ",\n", key, number);
}

static void put_headers(struct pl_buffer *out, const struct pl_source *source)
{
	const struct pl_host *host = &source->catalog->host;
	g_autoptr(GDateTime) modified = g_date_time_new_from_unix_utc(source->modified);
	g_autofree char *captured = modified ? g_date_time_format_iso8601(modified) : NULL;

	pl_put_text(out, "\t\"headers\": {\n");
	put_header_number(out, "header-version", 1);
	put_header_text(out, "captured-on", captured);
	put_header_number(out, "data-offset", source->data_offset);
	put_header_number(out, "data-size", source->data_size);
	put_header_number(out, "feat-offset", source->data_offset + source->data_size);
	put_header_text(out, "hostname", host->name);
	put_header_text(out, "os-release", host->release);
	put_header_text(out, "arch", host->arch);
	put_header_text(out, "cpu-desc", host->cpu_description);
	put_header_text(out, "cpuid", host->cpu_id);
	put_header_number(out, "nrcpus-online", host->cpus_online);
	put_header_number(out, "nrcpus-avail", host->cpus_available);
	if (host->has_clock) {
		put_header_number(out, "clockid", host->clock_id);
		put_header_number(out, "clock-time", host->clock_time);
		put_header_number(out, "real-time", host->wall_time);
	}
	put_header_text(out, "perf-version", host->recorder_version);
	pl_put_text(out, "\t\t\"cmdline\": [");
	for (char **word = host->command_line; word && *word; word++) {
		pl_put_text(out, word == host->command_line ? "" : ", ");
		pl_put_json_text(out, *word);
	}
	pl_put_text(out, "]\n\t},\n");
}

static void put_callchain(struct pl_buffer *out, struct pl_stacks *stacks, const struct pl_sample *sample)
{
	size_t count;
	const struct pl_frame *frames = pl_stacks_of_sample(stacks, sample, &count);

	pl_put_text(out, ",\"callchain\":[");
	for (const struct pl_frame *frame = frames; count--; frame++) {
		pl_put_text(out, "{\"ip\":\"0x");
		pl_put_hex(out, frame->ip, 0);
		pl_put_char(out, '"');
		if (frame->symbol) {
			pl_put_text(out, ",\"symbol\":");
			pl_put_json_text(out, frame->symbol);
		}
		if (frame->dso) {
			const char *slash = strrchr(frame->dso, '/');

			pl_put_text(out, ",\"dso\":");
			pl_put_json_text(out, slash ? slash + 1 : frame->dso);
		}
		pl_print_json_source(out, frame);
		pl_put_char(out, '}');
		if (count)
			pl_put_char(out, ',');
	}
	pl_put_char(out, ']');
}

static void put_context(struct pl_buffer *out, struct pl_stacks *stacks, const struct pl_item *item)
{
	const struct pl_sample *sample = &item->sample;

	pl_put_text(out, ",\"pid\":");
	pl_put_signed(out, sample->pid);
	pl_put_text(out, ",\"tid\":");
	pl_put_signed(out, sample->tid);
	if (sample->cpu != PL_NO_CPU) {
		pl_put_text(out, ",\"cpu\":");
		pl_put_unsigned(out, sample->cpu);
	}
	pl_put_text(out, ",\"comm\":");
	pl_put_json_string(out, item->task->comm, item->task->comm_length);
	put_callchain(out, stacks, sample);
	pl_put_text(out, ",\"event\":");
	pl_put_json_text(out, sample->event->name);
	if (sample->has & PERF_SAMPLE_PERIOD || pl_sample_is_profile(sample)) {
		pl_put_text(out, ",\"period\":");
		pl_put_unsigned(out, sample->period);
	}
}

static void put_cached_context(struct perf_json *json, const struct pl_item *item)
{
	const u64 golden_ratio = 0x9e3779b97f4a7c15;
	const struct pl_sample *sample = &item->sample;
	struct context_key key = {
		.event = sample->event,
		.generation = json->generation,
		.ip = sample->ip,
		.period = sample->period,
		.task = (u64)sample->pid << 32 | (u32)sample->tid,
		.place = (u64)sample->cpu << 32 | sample->cpumode,
	};
	u64 hash = (key.ip + key.task + key.place + (uintptr_t)key.event) * golden_ratio;
	struct context *context = &json->contexts[hash >> (64 - CONTEXT_BITS)];

	if (memcmp(&context->key, &key, sizeof(key)) != 0) {
		context->key = key;
		context->text.length = 0;
		put_context(&context->text, json->printer.stream->stacks, item);
	}
	pl_put(json->printer.out, context->text.data, context->text.length);
}

static bool perf_json_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct perf_json *json = pl_container_of(sink, struct perf_json, sink);
	const struct pl_sample *sample = &item->sample;
	struct pl_buffer *out = json->printer.out;

	json->generation += item->kind != PL_ITEM_SAMPLE;
	if (!pl_item_is_event(item))
		return true;
	if (json->has_samples)
		pl_put_char(out, ',');
	json->has_samples = true;
	pl_put_text(out, "\n\t\t{\"timestamp\":");
	pl_put_unsigned(out, sample->time);
	if (pl_sample_has_stack(sample))
		put_context(out, json->printer.stream->stacks, item);
	else
		put_cached_context(json, item);
	if (sample->has & PERF_SAMPLE_ADDR) {
		pl_put_text(out, ",\"addr\":\"0x");
		pl_put_hex(out, sample->addr, 0);
		pl_put_char(out, '"');
	}
	pl_print_json_payload(&json->printer, sample);
	pl_put_char(out, '}');
	return pl_buffer_check(out, error);
}

static bool perf_json_finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct pl_printer *printer = &pl_container_of(sink, struct perf_json, sink)->printer;

	pl_put_text(printer->out, "\n\t],\n\t\"summary\": ");
	pl_print_json_summary(printer, summary);
	pl_put_text(printer->out, "}\n");
	return pl_buffer_flush(printer->out, error);
}

static void perf_json_free(struct pl_sink *sink)
{
	struct perf_json *json = pl_container_of(sink, struct perf_json, sink);

	for (size_t i = 0; i < G_N_ELEMENTS(json->contexts); i++)
		pl_buffer_clear(&json->contexts[i].text);
	pl_event_fields_free(json->printer.json_fields);
	g_free(json);
}

struct pl_sink *pl_perf_json_sink_new(struct pl_buffer *out, struct pl_stream *stream)
{
	struct perf_json *json = g_new0(struct perf_json, 1);

	json->sink = (struct pl_sink){ .item = perf_json_item, .finish = perf_json_finish, .free = perf_json_free };
	json->printer = (struct pl_printer){ .out = out, .stream = stream };
	json->printer.json_fields = pl_event_fields_new(stream->catalog, &pl_json_syntax);
	pl_put_text(out, "{\n\t\"linux-perf-json-version\": 1,\n");
	put_headers(out, stream->source);
	pl_put_text(out, "\t\"samples\": [");
	return &json->sink;
}
