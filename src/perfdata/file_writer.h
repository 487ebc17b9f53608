/* One perf.data being written. A recording that switches its output is a row of these. */
#pragma once

#include <zstd.h>

#include "base/outfile.h"
#include "perfdata/extension.h"
#include "perfdata/header_write.h"

#define PL_BATCH_SIZE (256 * 1024)

struct pl_file_writer {
	struct pl_outfile *file;
	struct pl_buffer *records; /* whole records are appended here */
	/* Private. */
	const struct pl_description *description;
	struct pl_file_header header;
	struct pl_buffer batch; /* what waits to be compressed */
	ZSTD_CCtx *compressor;
	u64 round_start;
};

/* Nothing has the name @path until the file is published or finished. */
struct pl_file_writer *pl_file_writer_open(const char *path, enum pl_existing existing, GError **error);
void pl_file_writer_free(struct pl_file_writer *writer);

typedef struct pl_file_writer pl_file_writer;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_file_writer, pl_file_writer_free)

/* Borrows @description. */
void pl_file_writer_start(struct pl_file_writer *writer, const struct pl_description *description);
/* Ends a round, which lets perf show what it has read. It must be called when one is due. */
bool pl_file_writer_end_round(struct pl_file_writer *writer, GError **error);
/* Adds the contents of an extension record with the run's statistics. */
bool pl_file_writer_put_statistics(struct pl_file_writer *writer, const struct pl_buffer *contents, GError **error);
bool pl_file_writer_finish(struct pl_file_writer *writer, GError **error);

static inline bool pl_file_writer_round_is_due(const struct pl_file_writer *writer)
{
	return pl_buffer_position(writer->records) - writer->round_start >= PL_BATCH_SIZE;
}

static inline u64 pl_file_writer_size(const struct pl_file_writer *writer)
{
	return pl_buffer_position(&writer->file->out);
}
