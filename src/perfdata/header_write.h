/* Writes all of a perf.data that is not its data: how perf is told of the events and the machine. */
#pragma once

#include "perfdata/format.h"

struct pl_description {
	const struct pl_catalog *catalog;
	struct perf_event_attr *attrs; /* by event, as perf is to see them */
	GHashTable *build_ids;
	int compression;
	struct pl_buffer jit_maps; /* the body of that feature */
};

/* A batch of records that is compressed together is smaller than this. */
#define PL_MAX_BATCH_SIZE (512 * 1024)

/* Typed events become tracepoints, with ids of their own, and maps become dummy events. The caller frees it. */
struct perf_event_attr *pl_stored_attrs(const struct pl_catalog *catalog);

/* In pipe mode, all of it comes before the data. */
void pl_header_put_pipe(struct pl_buffer *out, const struct pl_description *description);
/* In file mode, @header is filled in by both of these, and is then to be written over the start. */
void pl_header_put_start(struct pl_buffer *out, const struct pl_description *description,
			 struct pl_file_header *header);
void pl_header_put_end(struct pl_buffer *out, const struct pl_description *description, struct pl_file_header *header);
