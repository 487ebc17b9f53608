/* Writes a timeline in Perfetto's own format. */
#include "output/timeline/writer.h"

#include "output/print/printer.h"
#include "output/timeline/pftrace/annotations.h"
#include "output/timeline/pftrace/fields.h"
#include "output/timeline/pftrace/samples.h"
#include "output/timeline/pftrace/tracks.h"

struct pftrace {
	struct pl_timeline_writer writer;
	struct pl_packets *packets;
	struct pl_pftrace_samples *samples;
	struct pl_buffer scratch;
	/* The open event. */
	struct pl_buffer *packet;
	size_t event_start;
};

static struct pftrace *pftrace_of(struct pl_timeline_writer *writer)
{
	return pl_container_of(writer, struct pftrace, writer);
}

static void begin_event(struct pftrace *pftrace, u32 type, u64 track, u64 time)
{
	pftrace->packet = pl_packet_begin(pftrace->packets, PL_MAIN_SEQUENCE, NULL, time);
	pftrace->event_start = pl_protobuf_open(pftrace->packet, PACKET_TRACK_EVENT);
	pl_protobuf_number(pftrace->packet, EVENT_TYPE, type);
	pl_protobuf_number(pftrace->packet, EVENT_TRACK, track);
}

static void end_event(struct pftrace *pftrace, const struct pl_buffer *arguments)
{
	if (arguments)
		pl_put_annotations(pftrace->packets, pftrace->packet, arguments, &pftrace->scratch);
	pl_protobuf_close(pftrace->packet, pftrace->event_start);
	pl_packet_end(pftrace->packets);
}

/* An instant, or the start of a slice. */
static void put_mark(struct pftrace *pftrace, u32 type, u64 track, u64 time, const struct pl_timeline_mark *mark)
{
	struct pl_packets *packets = pftrace->packets;

	begin_event(pftrace, type, track, time);
	pl_protobuf_number(pftrace->packet, EVENT_CATEGORY,
			   pl_packet_intern_text(packets, INTERNED_CATEGORIES, mark->category, strlen(mark->category)));
	pl_protobuf_number(pftrace->packet, EVENT_NAME,
			   pl_packet_intern_bytes(packets, INTERNED_EVENT_NAMES, mark->name, mark->name_length));
	if (mark->starts_arrow)
		pl_protobuf_fixed64(pftrace->packet, EVENT_FLOW, mark->starts_arrow);
	if (mark->ends_arrow)
		pl_protobuf_fixed64(pftrace->packet, EVENT_TERMINATING_FLOW, mark->ends_arrow);
	end_event(pftrace, mark->arguments);
}

static void name_thread(struct pl_timeline_writer *writer, const struct pl_task *task, u64 time)
{
	pl_pftrace_name_thread(pftrace_of(writer)->packets, task, time);
}

static void name_process(struct pl_timeline_writer *writer, const struct pl_timeline_process *process)
{
	pl_pftrace_name_process(pftrace_of(writer)->packets, process);
}

static void write_instant(struct pl_timeline_writer *writer, struct pl_track track, const struct pl_timeline_mark *mark)
{
	struct pftrace *pftrace = pftrace_of(writer);

	put_mark(pftrace, TYPE_INSTANT, pl_pftrace_track(pftrace->packets, track, mark), mark->time, mark);
}

static void write_slice(struct pl_timeline_writer *writer, struct pl_track track, u64 start,
			const struct pl_timeline_mark *mark)
{
	struct pftrace *pftrace = pftrace_of(writer);
	u64 uuid = pl_pftrace_track(pftrace->packets, track, mark);

	put_mark(pftrace, TYPE_SLICE_BEGIN, uuid, start, mark);
	begin_event(pftrace, TYPE_SLICE_END, uuid, MAX(start, mark->time));
	end_event(pftrace, NULL);
}

static void write_edge(struct pl_timeline_writer *writer, struct pl_track track, bool is_start,
		       const struct pl_timeline_mark *mark)
{
	struct pftrace *pftrace = pftrace_of(writer);
	u64 uuid = pl_pftrace_track(pftrace->packets, track, mark);

	if (is_start) {
		put_mark(pftrace, TYPE_SLICE_BEGIN, uuid, mark->time, mark);
	} else {
		begin_event(pftrace, TYPE_SLICE_END, uuid, mark->time);
		end_event(pftrace, mark->arguments);
	}
}

static void write_counter(struct pl_timeline_writer *writer, const struct pl_timeline_mark *mark, s64 value)
{
	struct pftrace *pftrace = pftrace_of(writer);

	begin_event(pftrace, TYPE_COUNTER, pl_pftrace_counter_track(pftrace->packets, mark), mark->time);
	pl_protobuf_number(pftrace->packet, EVENT_COUNTER_VALUE, value);
	end_event(pftrace, NULL);
}

static void write_sample(struct pl_timeline_writer *writer, const struct pl_sample *sample)
{
	pl_pftrace_samples_write(pftrace_of(writer)->samples, sample);
}

static void finish(struct pl_timeline_writer *writer, const struct pl_summary *summary, u64 time)
{
	g_auto(pl_buffer) members = {};
	struct pl_timeline_mark mark = {
		.category = "summary",
		.name = "summary",
		.name_length = strlen("summary"),
		.time = time,
		.arguments = &members,
	};

	/* From a line with an object to the object's members. */
	pl_print_json_summary(&(struct pl_printer){ .out = &members }, summary);
	members.data[0] = ',';
	members.length -= strlen("}\n");
	write_instant(writer, (struct pl_track){ .kind = PL_TRACK_RECORDING }, &mark);
	pl_packets_finish(pftrace_of(writer)->packets);
}

static void free_writer(struct pl_timeline_writer *writer)
{
	struct pftrace *pftrace = pftrace_of(writer);

	pl_pftrace_samples_free(pftrace->samples);
	pl_packets_free(pftrace->packets);
	pl_buffer_clear(&pftrace->scratch);
	g_free(pftrace);
}

struct pl_timeline_writer *pl_pftrace_writer_new(struct pl_buffer *out, struct pl_stream *stream)
{
	struct pftrace *pftrace = g_new0(struct pftrace, 1);

	pftrace->writer = (struct pl_timeline_writer){
		.name_thread = name_thread,
		.name_process = name_process,
		.instant = write_instant,
		.slice = write_slice,
		.edge = write_edge,
		.counter = write_counter,
		.sample = write_sample,
		.finish = finish,
		.free = free_writer,
		.shows_states = true,
		.pairs_edges_by_time = true,
	};
	pftrace->packets = pl_packets_new(out);
	pftrace->samples = pl_pftrace_samples_new(pftrace->packets, stream->stacks);
	return &pftrace->writer;
}
