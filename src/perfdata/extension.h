/* Extensions carry what stock perf is not to see, in records that it skips. */
#pragma once

#include "perfdata/format.h"

#define PL_FORMAT_VERSION 1

enum pl_extension_kind {
	PL_EXTENSION_NONE = 0,
	PL_EXTENSION_CATALOG = 1, /* the first thing in the data */
	PL_EXTENSION_RECORD =
		2,	      /* a record that would mislead perf: a map's contents, or a count of filtered samples */
	PL_EXTENSION_END = 3, /* without it, the recording was cut */
	PL_EXTENSION_STATISTICS = 4, /* the run's so far; a later one replaces them */
};

/* Appends @data, in as many records as it takes. */
void pl_extension_put(struct pl_buffer *out, enum pl_extension_kind kind, const void *data, size_t size);

/* Starts zeroed. */
struct pl_extension_reader {
	struct pl_buffer contents;
	bool has_more;
};

/* Takes a PL_RECORD_EVENT_TYPE. When that completes a extension, returns its kind, which may be one of a later release.
 */
enum pl_extension_kind pl_extension_take(struct pl_extension_reader *reader, const struct perf_event_header *record,
					 GError **error);
