#include "perfdata/file_writer.h"

#include <errno.h>
#include <unistd.h>

#include "perfdata/stored_catalog.h"

G_STATIC_ASSERT(PL_BATCH_SIZE + 2 * PL_MAX_RECORD_SIZE < PL_MAX_BATCH_SIZE);

struct pl_file_writer *pl_file_writer_open(const char *path, enum pl_existing existing, GError **error)
{
	g_autoptr(pl_file_writer) writer = g_new0(struct pl_file_writer, 1);

	writer->file = pl_outfile_open(path, PL_PRIVATE_MODE, existing, error);
	if (!writer->file)
		return NULL;
	if (isatty(writer->file->out.fd)) {
		pl_fail(error, PL_ERROR_USAGE,
			"will not write a recording to a terminal; name a file with -o, or add a pipe");
		return NULL;
	}
	return g_steal_pointer(&writer);
}

void pl_file_writer_free(struct pl_file_writer *writer)
{
	if (!writer)
		return;
	pl_outfile_free(writer->file);
	pl_buffer_clear(&writer->batch);
	ZSTD_freeCCtx(writer->compressor);
	g_free(writer);
}

void pl_file_writer_start(struct pl_file_writer *writer, const struct pl_description *description)
{
	struct pl_buffer *out = &writer->file->out;
	g_auto(pl_buffer) catalog = {};

	if (writer->file->in_place)
		pl_header_put_pipe(out, description);
	else
		pl_header_put_start(out, description, &writer->header);
	pl_catalog_put(&catalog, description->catalog);
	pl_extension_put(out, PL_EXTENSION_CATALOG, catalog.data, catalog.length);

	writer->description = description;
	writer->records = description->compression ? &writer->batch : out;
	writer->round_start = pl_buffer_position(writer->records);
	if (description->compression) {
		writer->compressor = ZSTD_createCCtx();
		ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, description->compression);
	}
}

/* All the batches are one zstd stream. Each is flushed, so that a cut file still unpacks. */
static bool compress_batch(struct pl_file_writer *writer, GError **error)
{
	struct pl_buffer *out = &writer->file->out;
	ZSTD_inBuffer input = { writer->batch.data, writer->batch.length, 0 };
	size_t left;

	do {
		struct perf_event_header header = { .type = PL_RECORD_COMPRESSED };
		char *start = pl_buffer_reserve(out, PL_MAX_RECORD_SIZE);
		ZSTD_outBuffer output = { start, PL_MAX_RECORD_SIZE, sizeof(header) };

		left = ZSTD_compressStream2(writer->compressor, &output, &input, ZSTD_e_flush);
		if (ZSTD_isError(left))
			return pl_fail(error, PL_ERROR_SYSTEM, "cannot compress: %s", ZSTD_getErrorName(left));
		header.size = output.pos;
		memcpy(start, &header, sizeof(header));
		out->length += output.pos;
	} while (left);
	writer->batch.length = 0;
	return true;
}

bool pl_file_writer_end_round(struct pl_file_writer *writer, GError **error)
{
	static const struct perf_event_header round = { PL_RECORD_FINISHED_ROUND, 0, sizeof(round) };

	if (pl_buffer_position(writer->records) > writer->round_start) {
		if (writer->compressor && !compress_batch(writer, error))
			return false;
		pl_put(&writer->file->out, &round, sizeof(round));
		writer->round_start = pl_buffer_position(writer->records);
	}
	return pl_buffer_check(&writer->file->out, error);
}

bool pl_file_writer_put_statistics(struct pl_file_writer *writer, const struct pl_buffer *contents, GError **error)
{
	pl_extension_put(writer->records, PL_EXTENSION_STATISTICS, contents->data ?: "", contents->length);
	return pl_file_writer_end_round(writer, error);
}

bool pl_file_writer_finish(struct pl_file_writer *writer, GError **error)
{
	struct pl_outfile *file = writer->file;

	if (!pl_file_writer_end_round(writer, error))
		return false;
	pl_extension_put(&file->out, PL_EXTENSION_END, "", 0);
	if (!file->in_place) {
		pl_header_put_end(&file->out, writer->description, &writer->header);
		if (!pl_buffer_flush(&file->out, error))
			return false;
		if (pwrite(file->out.fd, &writer->header, sizeof(writer->header), 0) != sizeof(writer->header))
			return pl_fail_errno(error, errno, "cannot write to %s", file->path);
	}
	return pl_outfile_publish(file, error);
}
