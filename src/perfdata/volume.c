#include "perfdata/volume.h"

#include <errno.h>
#include <unistd.h>

#include "perfdata/stored_catalog.h"

G_STATIC_ASSERT(PL_BATCH_SIZE + 2 * PL_MAX_RECORD_SIZE < PL_MAX_BATCH_SIZE);

struct pl_volume *pl_volume_open(const char *path, enum pl_existing existing, GError **error)
{
	g_autoptr(pl_volume) volume = g_new0(struct pl_volume, 1);

	volume->file = pl_outfile_open(path, 0600, existing, error);
	if (!volume->file)
		return NULL;
	if (isatty(volume->file->out.fd)) {
		pl_fail(error, PL_ERROR_USAGE,
			"will not write a recording to a terminal; name a file with -o, or add a pipe");
		return NULL;
	}
	return g_steal_pointer(&volume);
}

void pl_volume_free(struct pl_volume *volume)
{
	if (!volume)
		return;
	pl_outfile_free(volume->file);
	pl_buffer_clear(&volume->batch);
	ZSTD_freeCCtx(volume->compressor);
	g_free(volume);
}

void pl_volume_start(struct pl_volume *volume, const struct pl_description *description)
{
	struct pl_buffer *out = &volume->file->out;
	g_auto(pl_buffer) catalog = {};

	if (volume->file->in_place)
		pl_header_put_pipe(out, description);
	else
		pl_header_put_start(out, description, &volume->header);
	pl_catalog_put(&catalog, description->catalog);
	pl_parcel_put(out, PL_PARCEL_CATALOG, catalog.data, catalog.length);

	volume->description = description;
	volume->records = description->compression ? &volume->batch : out;
	volume->round_start = pl_buffer_position(volume->records);
	if (description->compression) {
		volume->compressor = ZSTD_createCCtx();
		ZSTD_CCtx_setParameter(volume->compressor, ZSTD_c_compressionLevel, description->compression);
	}
}

/* All the batches are one zstd stream. Each is flushed, so that a cut file still unpacks. */
static bool compress_batch(struct pl_volume *volume, GError **error)
{
	struct pl_buffer *out = &volume->file->out;
	ZSTD_inBuffer input = { volume->batch.data, volume->batch.length, 0 };
	size_t left;

	do {
		struct perf_event_header header = { .type = PL_RECORD_COMPRESSED };
		char *start = pl_buffer_reserve(out, PL_MAX_RECORD_SIZE);
		ZSTD_outBuffer output = { start, PL_MAX_RECORD_SIZE, sizeof(header) };

		left = ZSTD_compressStream2(volume->compressor, &output, &input, ZSTD_e_flush);
		if (ZSTD_isError(left))
			return pl_fail(error, PL_ERROR_SYSTEM, "cannot compress: %s", ZSTD_getErrorName(left));
		header.size = output.pos;
		memcpy(start, &header, sizeof(header));
		out->length += output.pos;
	} while (left);
	volume->batch.length = 0;
	return true;
}

bool pl_volume_end_round(struct pl_volume *volume, GError **error)
{
	static const struct perf_event_header round = { PL_RECORD_FINISHED_ROUND, 0, sizeof(round) };

	if (pl_buffer_position(volume->records) > volume->round_start) {
		if (volume->compressor && !compress_batch(volume, error))
			return false;
		pl_put(&volume->file->out, &round, sizeof(round));
		volume->round_start = pl_buffer_position(volume->records);
	}
	return pl_buffer_check(&volume->file->out, error);
}

bool pl_volume_finish(struct pl_volume *volume, GError **error)
{
	struct pl_outfile *file = volume->file;

	if (!pl_volume_end_round(volume, error))
		return false;
	pl_parcel_put(&file->out, PL_PARCEL_END, "", 0);
	if (!file->in_place) {
		pl_header_put_end(&file->out, volume->description, &volume->header);
		if (!pl_buffer_flush(&file->out, error))
			return false;
		if (pwrite(file->out.fd, &volume->header, sizeof(volume->header), 0) != sizeof(volume->header))
			return pl_fail_errno(error, errno, "cannot write to %s", file->path);
	}
	return pl_outfile_publish(file, error);
}
