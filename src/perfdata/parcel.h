/* Parcels carry what stock perf is not to see, in records that it skips. */
#pragma once

#include "perfdata/format.h"

#define PL_FORMAT_VERSION 1

enum pl_parcel_kind {
	PL_PARCEL_NONE = 0,
	PL_PARCEL_CATALOG = 1, /* the first thing in the data */
	PL_PARCEL_RECORD = 2,  /* a record that would mislead perf: a map's contents, or a count of filtered samples */
	PL_PARCEL_END = 3,     /* without it, the recording was cut */
};

/* Appends @data, in as many records as it takes. */
void pl_parcel_put(struct pl_buffer *out, enum pl_parcel_kind kind, const void *data, size_t size);

/* Starts zeroed. */
struct pl_parcels {
	struct pl_buffer contents;
	bool has_more;
};

/* Takes a PL_RECORD_EVENT_TYPE. When that completes a parcel, returns its kind, which may be one of a later release. */
enum pl_parcel_kind pl_parcels_take(struct pl_parcels *parcels, const struct perf_event_header *record, GError **error);
