/* One perf.data being written. A recording that switches its output is a row of these. */
#pragma once

#include <zstd.h>

#include "base/outfile.h"
#include "perfdata/header_write.h"
#include "perfdata/parcel.h"

#define PL_BATCH_SIZE (256 * 1024)

struct pl_volume {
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
struct pl_volume *pl_volume_open(const char *path, enum pl_existing existing, GError **error);
void pl_volume_free(struct pl_volume *volume);

typedef struct pl_volume pl_volume;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_volume, pl_volume_free)

/* Borrows @description. */
void pl_volume_start(struct pl_volume *volume, const struct pl_description *description);
/* Ends a round, which lets perf show what it has read. It must be called when one is due. */
bool pl_volume_end_round(struct pl_volume *volume, GError **error);
bool pl_volume_finish(struct pl_volume *volume, GError **error);

static inline bool pl_volume_round_is_due(const struct pl_volume *volume)
{
	return pl_buffer_position(volume->records) - volume->round_start >= PL_BATCH_SIZE;
}

static inline u64 pl_volume_size(const struct pl_volume *volume)
{
	return pl_buffer_position(&volume->file->out);
}
