/* Reads the input as a recording, prints it as text, as JSON and as "trace" does, and writes it again as "repair"
 * would. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "output/print/lines.h"
#include "perfdata/reader.h"
#include "perfdata/writer.h"
#include "systrace/output/trace.h"

/* A few bytes can unpack to any number of records, and a record can print a million values. */
#define MAX_RECORDS 2000
#define MAX_OUTPUT (4 * 1024 * 1024)

static void print_and_copy(struct pl_source *source)
{
	static const struct pl_call_selection every_call;
	g_autoptr(pl_catalog) nowhere = pl_catalog_new();
	g_autoptr(pl_stream) unmapped = pl_stream_new(&(struct pl_source){ .catalog = nowhere }, NULL);
	g_autoptr(pl_stream) stream = pl_stream_new(source, NULL);
	g_auto(pl_buffer) out = {};
	g_autoptr(pl_writer) writer = pl_writer_new(&(struct pl_writer_options){ .path = "/dev/null" }, NULL, NULL);
	g_autoptr(GError) error = NULL;
	const struct pl_item *item;

	/* Reading this machine's symbols for each input would take nearly all of the time. */
	pl_stacks_free(stream->stacks);
	stream->stacks = g_steal_pointer(&unmapped->stacks);

	struct pl_sink *sinks[] = {
		pl_line_sink_new(&out, stream, &(struct pl_line_options){ .format = PL_FORMAT_TEXT }),
		pl_line_sink_new(&out, stream, &(struct pl_line_options){ .format = PL_FORMAT_JSON }),
		pl_trace_sink_new(&out, stream,
				  &(struct pl_trace_options){ .selection = &every_call, .with_counts = true }),
	};

	g_assert_true(pl_writer_start(writer, source->catalog, NULL));
	for (int i = 0; i < MAX_RECORDS && out.length < MAX_OUTPUT; i++) {
		if (pl_stream_next(stream, &item, &error) != PL_NEXT_RECORD)
			break;
		for (size_t sink = 0; sink < G_N_ELEMENTS(sinks); sink++)
			sinks[sink]->item(sinks[sink], item, NULL);
		g_assert_true(pl_writer_write(writer, item->record, NULL));
	}
	for (size_t sink = 0; sink < G_N_ELEMENTS(sinks); sink++) {
		sinks[sink]->finish(sinks[sink], &stream->summary, NULL);
		pl_sink_free(sinks[sink]);
	}
	g_assert_true(pl_writer_finish(writer, NULL));
	g_assert_true(!out.length ||
		      (g_utf8_validate_len(out.data, out.length, NULL) && !memchr(out.data, '\033', out.length)));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = memfd_create("recording", MFD_CLOEXEC);
	g_autoptr(GError) error = NULL;

	g_assert_true(write(fd, data, size) == (ssize_t)size);

	g_autoptr(pl_source) source = pl_perfdata_open_fd(fd, "input", NULL, &error);

	g_assert_true(!source != !error);
	if (source)
		print_and_copy(source);
	return 0;
}
