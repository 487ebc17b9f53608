/* The CTF sink: a stream of packets for each CPU, and the metadata that describes them. */
#include "output/ctf/ctf.h"

#include <time.h>

#include "output/ctf/events.h"
#include "stream/statistics.h"

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

#define MAGIC 0xc1fc1fc1
#define MAX_CPUS 8192
#define NANOSECONDS 1000000000
/* The open packets of all CPUs share this much memory. */
#define PACKET_BUDGET (4 * 1024 * 1024)
#define MIN_PACKET (2 * 1024)
#define MAX_PACKET (128 * 1024)

struct packet_head {
	u32 magic;
	u8 uuid[16];
	u32 stream_id;
	u64 timestamp_begin;
	u64 timestamp_end;
	u64 content_bits;
	u64 packet_bits;
	u64 events_discarded; /* on this CPU so far */
	u32 cpu_id;
} __attribute__((packed));

#define U32 "integer { size = 32; align = 8; signed = false; }"
#define U64 "integer { size = 64; align = 8; signed = false; }"
#define TIME "integer { size = 64; align = 8; signed = false; map = clock.perf_clock.value; }"

static const char trace_layout[] = "\tbyte_order = le;\n"
				   "\tpacket.header := struct {\n"
				   "\t\t" U32 " magic;\n"
				   "\t\tinteger { size = 8; align = 8; signed = false; } uuid[16];\n"
				   "\t\t" U32 " stream_id;\n"
				   "\t};\n";

static const char stream_layout[] = "\nstream {\n"
				    "\tid = 0;\n"
				    "\tevent.header := struct {\n"
				    "\t\t" U32 " id;\n"
				    "\t\t" TIME " timestamp;\n"
				    "\t};\n"
				    "\tpacket.context := struct {\n"
				    "\t\t" TIME " timestamp_begin;\n"
				    "\t\t" TIME " timestamp_end;\n"
				    "\t\t" U64 " content_size;\n"
				    "\t\t" U64 " packet_size;\n"
				    "\t\t" U64 " events_discarded;\n"
				    "\t\t" U32 " cpu_id;\n"
				    "\t};\n"
				    "};\n";

struct cpu_stream {
	int fd;
	struct packet_head head;
	struct pl_buffer packet; /* starts with room for @head */
};

struct ctf {
	struct pl_sink sink;
	struct pl_stream *stream;
	struct pl_ctf_directory *directory;
	struct pl_ctf_options options;
	struct pl_ctf_types types;
	struct pl_ctf_fields *fields;
	char *uuid;
	int metadata_fd;
	struct cpu_stream *cpus[MAX_CPUS];
	u32 cpu_count;
	size_t packet_limit;
	u64 moved; /* samples that were older than the one before */
};

static bool write_out(const struct ctf *ctf, int fd, const struct pl_buffer *bytes, GError **error)
{
	struct pl_buffer file = *bytes;

	file.fd = fd;
	file.name = pl_ctf_directory_path(ctf->directory);
	return pl_buffer_flush(&file, error);
}

/* Writes the open packet, even an empty one. The next begins where it ends. */
static bool close_packet(const struct ctf *ctf, struct cpu_stream *cpu, GError **error)
{
	cpu->head.content_bits = cpu->head.packet_bits = cpu->packet.length * 8;
	memcpy(cpu->packet.data, &cpu->head, sizeof(cpu->head));

	bool written = write_out(ctf, cpu->fd, &cpu->packet, error);

	cpu->head.timestamp_begin = cpu->head.timestamp_end;
	cpu->packet.length = sizeof(cpu->head);
	return written;
}

static void parse_uuid(const char *text, u8 bytes[16])
{
	for (int i = 0; i < 16; i++, text += 2) {
		text += *text == '-';
		bytes[i] = g_ascii_xdigit_value(text[0]) << 4 | g_ascii_xdigit_value(text[1]);
	}
}

static struct cpu_stream *add_cpu(struct ctf *ctf, u32 number, u64 time, GError **error)
{
	if (number >= MAX_CPUS) {
		pl_fail(error, PL_ERROR_DATA, "a record names CPU %u, and the limit is %d CPUs", number, MAX_CPUS);
		return NULL;
	}

	g_autofree char *name = g_strdup_printf(PL_CTF_STREAM_PREFIX "%u", number);
	int fd = pl_ctf_directory_add(ctf->directory, name, error);

	if (fd < 0)
		return NULL;

	struct cpu_stream *cpu = g_new0(struct cpu_stream, 1);

	cpu->fd = fd;
	cpu->head = (struct packet_head){ .magic = MAGIC, .timestamp_begin = time, .cpu_id = number };
	parse_uuid(ctf->uuid, cpu->head.uuid);
	pl_put_repeated(&cpu->packet, 0, sizeof(cpu->head));
	ctf->cpu_count++;
	ctf->packet_limit = CLAMP(PACKET_BUDGET / ctf->cpu_count, MIN_PACKET, MAX_PACKET);
	return ctf->cpus[number] = cpu;
}

/*
 * Readers report the rise of events_discarded from one packet to the next, and ignore the first one's. So a loss
 * always gets a packet before it, and an empty one of its own, whose times then bound it.
 */
static bool add_loss(const struct ctf *ctf, struct cpu_stream *cpu, u64 count, u64 time, GError **error)
{
	cpu->head.timestamp_end = MAX(cpu->head.timestamp_end, cpu->head.timestamp_begin);
	if (!close_packet(ctf, cpu, error))
		return false;
	cpu->head.events_discarded += count;
	cpu->head.timestamp_end = time;
	return close_packet(ctf, cpu, error);
}

static bool ctf_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct ctf *ctf = pl_container_of(sink, struct ctf, sink);
	u32 number = item->sample.cpu == PL_NO_CPU ? 0 : item->sample.cpu;
	u64 time = item->sample.time;

	if (!pl_item_is_event(item) && (item->kind != PL_ITEM_LOST || !item->count)) {
		if (!ctf->options.all || !pl_ctf_is_task_record(item))
			return true;
		number = 0;
	}

	struct cpu_stream *cpu = number < MAX_CPUS ? ctf->cpus[number] : NULL;

	if (!cpu)
		cpu = add_cpu(ctf, number, time, error);
	if (!cpu)
		return false;
	if (G_UNLIKELY(time < cpu->head.timestamp_end)) {
		ctf->moved += item->kind == PL_ITEM_SAMPLE;
		time = cpu->head.timestamp_end;
	}
	if (item->kind == PL_ITEM_LOST)
		return add_loss(ctf, cpu, item->count, time, error);
	pl_ctf_put_event(ctf->fields, &cpu->packet, item, time);
	cpu->head.timestamp_end = time;
	if (cpu->packet.length < ctf->packet_limit)
		return true;
	return close_packet(ctf, cpu, error);
}

static void put_setting(struct pl_buffer *out, const char *name, const char *text)
{
	if (!text)
		return;
	pl_put_format(out, "\t%s = ", name);
	pl_ctf_put_literal(out, text);
	pl_put_text(out, ";\n");
}

/* A sum for each kind. Kinds that share a name stand together. */
static void put_statistics(struct pl_buffer *out, const GArray *statistics)
{
	for (u32 kind = 0; kind < PL_STATISTIC_KIND_COUNT; kind++) {
		const char *name = pl_statistic_kind_name(kind);
		u64 total = pl_statistics_total(statistics, kind);

		if (total && (!kind || strcmp(name, pl_statistic_kind_name(kind - 1)) != 0))
			pl_put_format(out, "\tprobelet_%s = %" PRIu64 ";\n", name, total);
	}
}

static void put_environment(struct pl_buffer *out, const struct pl_host *host, const struct pl_summary *summary)
{
	pl_put_text(out, "\nenv {\n");
	put_setting(out, "host", host->name);
	put_setting(out, "sysname", "Linux");
	put_setting(out, "release", host->release);
	put_setting(out, "version", host->recorder_version);
	put_setting(out, "machine", host->arch);
	put_setting(out, "domain", "kernel");
	put_setting(out, "tracer_name", "perf");
	pl_put_format(out,
		      "\tprobelet_events = %" PRIu64 ";\n\tprobelet_lost = %" PRIu64 ";\n"
		      "\tprobelet_filtered = %" PRIu64 ";\n\tprobelet_throttled = %" PRIu64 ";\n"
		      "\tprobelet_cut = %d;\n",
		      summary->events, summary->lost, summary->filtered, summary->throttled, summary->cut);
	put_statistics(out, summary->statistics);
	pl_put_text(out, "};\n");
}

static const char *clock_name(u32 id)
{
	static const char *const names[] = {
		[CLOCK_REALTIME] = "realtime",
		[CLOCK_MONOTONIC] = "monotonic",
		[CLOCK_MONOTONIC_RAW] = "monotonic_raw",
		[CLOCK_BOOTTIME] = "boottime",
		[CLOCK_TAI] = "tai",
	};

	return id < G_N_ELEMENTS(names) ? names[id] : NULL;
}

static void put_clock(struct pl_buffer *out, const struct pl_host *host, bool time_of_day)
{
	s64 offset = time_of_day ? (s64)(host->wall_time - host->clock_time) : 0;
	s64 nanoseconds = (offset % NANOSECONDS + NANOSECONDS) % NANOSECONDS;

	pl_put_text(out, "\nclock {\n\tname = perf_clock;\n");
	put_setting(out, "description", time_of_day ? clock_name(host->clock_id) : "perf clock");
	pl_put_format(out,
		      "\tfreq = %d;\n\tprecision = 10;\n\toffset_s = %" PRId64 ";\n\toffset = %" PRId64 ";\n"
		      "\tabsolute = FALSE;\n};\n",
		      NANOSECONDS, offset / NANOSECONDS - (offset % NANOSECONDS < 0), nanoseconds);
}

static bool write_metadata(const struct ctf *ctf, const struct pl_summary *summary, GError **error)
{
	const struct pl_catalog *catalog = ctf->stream->catalog;
	g_auto(pl_buffer) out = {};

	pl_buffer_init_fd(&out, ctf->metadata_fd, pl_ctf_directory_path(ctf->directory));
	pl_put_text(&out, "/* CTF 1.8 */\n\ntrace {\n\tmajor = 1;\n\tminor = 8;\n");
	put_setting(&out, "uuid", ctf->uuid);
	pl_put_format(&out, "%s};\n", trace_layout);
	put_environment(&out, &catalog->host, summary);
	put_clock(&out, &catalog->host, ctf->options.time_of_day);
	pl_put_text(&out, stream_layout);
	pl_ctf_declare_events(&ctf->types, &out, catalog, ctf->options.all);
	return pl_buffer_flush(&out, error);
}

static bool ctf_finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct ctf *ctf = pl_container_of(sink, struct ctf, sink);

	/* A trace without a stream is an error to some readers. */
	if (!ctf->cpu_count && !add_cpu(ctf, 0, 0, error))
		return false;
	for (u32 i = 0; i < MAX_CPUS; i++)
		if (ctf->cpus[i] && !close_packet(ctf, ctf->cpus[i], error))
			return false;
	if (ctf->moved)
		pl_note(ctf->stream->notes,
			"%" PRIu64 " events are out of order in the recording; CTF forbids that, so each has the time "
			"of the one before it",
			ctf->moved);
	return write_metadata(ctf, summary, error);
}

static void ctf_free(struct pl_sink *sink)
{
	struct ctf *ctf = pl_container_of(sink, struct ctf, sink);

	for (u32 i = 0; i < MAX_CPUS; i++) {
		if (ctf->cpus[i])
			pl_buffer_clear(&ctf->cpus[i]->packet);
		g_free(ctf->cpus[i]);
	}
	pl_ctf_fields_free(ctf->fields);
	pl_ctf_types_clear(&ctf->types);
	g_free(ctf->uuid);
	g_free(ctf);
}

struct pl_sink *pl_ctf_sink_new(struct pl_ctf_directory *directory, struct pl_stream *stream,
				const struct pl_ctf_options *options, GError **error)
{
	if (options->time_of_day && !pl_host_check_clock(&stream->catalog->host, error))
		return NULL;

	int metadata_fd = pl_ctf_directory_add(directory, PL_CTF_METADATA, error);

	if (metadata_fd < 0)
		return NULL;

	struct ctf *ctf = g_new0(struct ctf, 1);

	ctf->sink = (struct pl_sink){ .item = ctf_item, .finish = ctf_finish, .free = ctf_free };
	ctf->stream = stream;
	ctf->directory = directory;
	ctf->options = *options;
	ctf->fields = pl_ctf_fields_new(stream->catalog, &ctf->types);
	ctf->uuid = g_uuid_string_random();
	ctf->metadata_fd = metadata_fd;
	return &ctf->sink;
}
