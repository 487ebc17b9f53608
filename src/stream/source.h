/* A source gives perf records in time order, in this machine's byte order: from the live rings, or from a file. */
#pragma once

#include "model/catalog.h"

enum pl_next {
	PL_NEXT_RECORD,
	PL_NEXT_IDLE, /* nothing more for now, and the next call may wait: the moment to flush */
	PL_NEXT_END,
	PL_NEXT_ERROR,
};

struct pl_source {
	struct pl_catalog *catalog;
	/* A record is 8-byte aligned, and stays valid until the next call. */
	enum pl_next (*next)(struct pl_source *source, const struct perf_event_header **record, GError **error);
	void (*free)(struct pl_source *source);
	const GArray *statistics; /* struct pl_statistic; complete once it has ended. May be NULL */
	/* Kept up by a source that reads a file. */
	u64 position;
	u64 size; /* 0 when it is not known */
	bool cut; /* it ends before the recording did */
	bool is_compressed;
	/* As its header and its inode say; 0 in pipe mode. */
	u64 data_offset;
	u64 data_size;
	s64 modified;
	u32 export_mode; /* the permissions of an output that is as private as this file */
};

static inline void pl_source_free(struct pl_source *source)
{
	source->free(source);
}

typedef struct pl_source pl_source;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_source, pl_source_free)
