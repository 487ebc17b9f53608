/*
 * The flight recorder's storage: the newest records, in bounded memory. A snapshot is a complete perf.data, named
 * PATH.1, PATH.2 and so on, that starts with the names and mappings needed to read it. None replaces a file.
 */
#pragma once

#include "base/buffer.h"
#include "stream/summary.h"

#define PL_FLIGHT_MAX_SNAPSHOTS 100
#define PL_FLIGHT_INTERVAL 1000000000

struct pl_flight_options {
	const char *path;
	u64 size;
	int compression;
	u64 max_snapshots; /* 0 means PL_FLIGHT_MAX_SNAPSHOTS */
	u64 interval;	   /* least nanoseconds between two triggers; 0 means PL_FLIGHT_INTERVAL */
};

struct pl_flight_counts {
	struct pl_summary seen;
	u64 snapshots;
	u64 suppressed;
	u64 failed; /* to be written */
};

struct pl_flight;

/* Finds out whether snapshots can be written. Each one is announced to @notes. */
struct pl_flight *pl_flight_new(const struct pl_flight_options *options, struct pl_notes *notes, GError **error);
void pl_flight_free(struct pl_flight *flight);

typedef struct pl_flight pl_flight;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_flight, pl_flight_free)

/* Appends the maps' rows to @records, and returns the run's statistics, both as they are now. */
typedef const GArray *(*pl_flight_state_fn)(void *data, struct pl_buffer *records);

/* Borrows @catalog. @add_state, which may be NULL, is asked for each snapshot. */
void pl_flight_start(struct pl_flight *flight, const struct pl_catalog *catalog, pl_flight_state_fn add_state,
		     void *data);
/*
 * Asks for @count snapshots, the first at @time on the records' clock; the others are suppressed. Call it before
 * writing any record that is later than @time, so that those cannot push out what led up to it.
 */
void pl_flight_trigger(struct pl_flight *flight, u64 time, u64 count);
/*
 * A snapshot that is due is saved a little after its trigger: by a later record, or by one of the next two. One that
 * cannot be written is noted and counted, and the records stay for the next.
 */
bool pl_flight_write(struct pl_flight *flight, const struct perf_event_header *record, GError **error);
/* Call whenever the source is idle, with the time up to which it has given every record. */
void pl_flight_flush(struct pl_flight *flight, u64 reached);
void pl_flight_finish(struct pl_flight *flight);

const struct pl_flight_counts *pl_flight_counts(const struct pl_flight *flight);
