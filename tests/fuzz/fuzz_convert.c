/* A recording through every format of "convert", and into the columns that Python gets. */
#include <fcntl.h>
#include <sys/mman.h>

#include "api/batch.h"
#include "api/columns.h"
#include "base/fd.h"
#include "output/ctf/events.h"
#include "output/formats.h"
#include "perfdata/reader.h"

/* A small file may be compressed, and describe a great deal. */
#define MAX_ITEMS 2000
#define MAX_OUTPUT (16 << 20)

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void convert(struct pl_stream *stream, struct pl_buffer *out)
{
	g_autoptr(pl_catalog) empty = pl_catalog_new();
	struct pl_tasks *unmapped = pl_tasks_new(empty);

	/* Without mappings no symbols are read, which would take nearly all of the time. */
	pl_stacks_free(stream->stacks);
	stream->stacks = pl_stacks_new(empty, unmapped, NULL);

	struct pl_sink *sinks[] = { pl_perf_json_sink_new(out, stream), pl_perfetto_sink_new(out, stream),
				    pl_pftrace_sink_new(out, stream), pl_pprof_sink_new(out, stream) };
	const struct pl_event *tabled = NULL;
	struct pl_columns *table = NULL;
	struct pl_ctf_types types = {};
	struct pl_ctf_fields *fields = pl_ctf_fields_new(stream->catalog, &types);
	struct pl_batch *batch = pl_batch_new(stream);
	const struct pl_item *item;

	for (int count = 0; count < MAX_ITEMS && pl_buffer_position(out) < MAX_OUTPUT; count++) {
		if (pl_stream_next(stream, &item, NULL) != PL_NEXT_RECORD)
			break;
		for (size_t i = 0; i < G_N_ELEMENTS(sinks); i++)
			sinks[i]->item(sinks[i], item, NULL);
		if (pl_item_is_event(item) || pl_ctf_is_task_record(item))
			pl_ctf_put_event(fields, out, item, item->sample.time);
		if (pl_item_is_event(item) && !pl_batch_add(batch, item)) {
			pl_batch_describe(batch, out);
			pl_batch_start(batch);
		}
		if (pl_item_is_event(item) && !tabled)
			table = pl_columns_new(stream, tabled = item->sample.event, NULL, NULL);
		if (pl_item_is_event(item) && table && item->sample.event == tabled)
			pl_columns_add(table, item);
	}
	pl_ctf_declare_events(&types, out, stream->catalog, true);
	pl_ctf_fields_free(fields);
	pl_batch_free(batch);
	pl_ctf_types_clear(&types);
	pl_columns_free(table);
	for (size_t i = 0; i < G_N_ELEMENTS(sinks); i++) {
		sinks[i]->finish(sinks[i], &stream->summary, NULL);
		pl_sink_free(sinks[i]);
	}
	g_clear_pointer(&stream->stacks, pl_stacks_free);
	pl_tasks_free(unmapped);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int recording = memfd_create("recording", MFD_CLOEXEC);
	pl_autofd int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);

	g_assert_cmpint(pwrite(recording, data, size, 0), ==, size);

	g_autoptr(pl_source) source = pl_perfdata_open_fd(recording, "recording", NULL, NULL);
	g_autoptr(pl_stream) stream = source ? pl_stream_new(source, NULL) : NULL;
	g_auto(pl_buffer) out = {};

	pl_buffer_init_fd(&out, nowhere, "/dev/null");
	if (stream)
		convert(stream, &out);
	return 0;
}
