/*
 * A run is a stretch of a recording whose records are in time order, and which waits to be merged with others. It stays
 * in memory while a small budget lasts. Otherwise it is read again: from the recording, or where that cannot be done,
 * from a copy in a temporary file.
 */
#pragma once

#include "base/buffer.h"
#include "perfdata/read_buffer.h"

/* A backward run is read whole, to be turned round. */
#define PL_MAX_BACKWARD_RUN (32 * 1024)
#define PL_SPARE_RUNS 8

struct pl_run {
	u64 time; /* of its next record */
	u64 last_time;
	u64 number;
	u64 origin;	  /* where it starts in the recording */
	bool is_copy;	  /* it cannot be read there again */
	bool is_backward; /* the file has its newest record first */
	struct pl_read_buffer buffer;
	/* Private. */
	bool is_held; /* @buffer has all of it, and has never read */
	bool is_turned;
	size_t memory;
};

/* Starts zeroed. */
struct pl_runs {
	size_t held_memory;
	size_t reading_memory;
	struct pl_buffer copies;
	u64 reclaimed;
	u32 spare_count;
	struct pl_run *spares[PL_SPARE_RUNS]; /* perf often writes just a few records in a round */
};

void pl_runs_clear(struct pl_runs *runs);
/* Before runs are read: writes the copies out, and gives back the disk space of those that none of @waiting needs. */
void pl_runs_settle(struct pl_runs *runs, struct pl_run *const *waiting, size_t count);

/* An empty run at @offset of @fd. With a negative @fd, it is a copy. */
struct pl_run *pl_run_new(struct pl_runs *runs, int fd, u64 offset);
void pl_run_free(struct pl_runs *runs, struct pl_run *run);
/* Only for the newest run. */
bool pl_run_append(struct pl_runs *runs, struct pl_run *run, const void *records, size_t size, GError **error);
/* Another run's turn has come. Frees this one's buffer if memory is short. */
void pl_run_pause(struct pl_runs *runs, struct pl_run *run);
const struct perf_event_header *pl_run_read(struct pl_runs *runs, struct pl_run *run);
/* Says why pl_run_peek() failed. */
void pl_run_fail(struct pl_runs *runs, const struct pl_run *run, GError **error);

static inline u64 pl_run_size(const struct pl_run *run)
{
	return run->buffer.limit - run->buffer.offset;
}

/* Its oldest record, to be taken from @run->buffer; NULL on failure. */
static inline const struct perf_event_header *pl_run_peek(struct pl_runs *runs, struct pl_run *run)
{
	const struct perf_event_header *sample =
		run->is_backward == run->is_turned ? pl_read_buffer_held_sample(&run->buffer) : NULL;

	return G_LIKELY(sample) ? sample : pl_run_read(runs, run);
}

/* Where the recording has the @record that was just peeked at. Of a copy, only the start is known. */
static inline u64 pl_run_position(const struct pl_run *run, const struct perf_event_header *record)
{
	if (run->is_copy)
		return run->origin;
	return run->is_backward ? run->origin + pl_run_size(run) - record->size : run->buffer.offset;
}
