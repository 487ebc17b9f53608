#include "perfdata/runs.h"

#include <fcntl.h>

#include "base/fd.h"

#define HELD_BUDGET (8 * 1024 * 1024)
/* As large as perf's default buffer. A larger run that is in a file costs little more to read again. */
#define LARGE_RUN (512 * 1024)
#define SMALLEST_RUN 256
/* The first few runs that are read together get large buffers. Past the budget, only the run being read has one. */
#define LARGE_BUFFER (128 * 1024)
#define SMALL_BUFFER (8 * 1024)
#define LARGE_BUDGET (8 * 1024 * 1024)
#define READING_BUDGET (16 * 1024 * 1024)
#define RECLAIM_STEP (16 * 1024 * 1024)

static void account(struct pl_runs *runs, struct pl_run *run)
{
	size_t memory = run->buffer.data ? run->buffer.capacity : 0;
	size_t *total = run->is_held ? &runs->held_memory : &runs->reading_memory;

	*total += memory - run->memory;
	run->memory = memory;
}

static void release(struct pl_runs *runs, struct pl_run *run)
{
	pl_read_buffer_release(&run->buffer);
	account(runs, run);
}

struct pl_run *pl_run_new(struct pl_runs *runs, int fd, u64 offset)
{
	struct pl_run *run = runs->spare_count ? runs->spares[--runs->spare_count] : g_new0(struct pl_run, 1);

	run->origin = run->buffer.offset = run->buffer.limit = offset;
	run->buffer.fd = fd;
	run->buffer.start = run->buffer.end = 0;
	run->is_copy = fd < 0;
	run->is_backward = run->is_turned = false;
	run->is_held = true;
	return run;
}

void pl_run_free(struct pl_runs *runs, struct pl_run *run)
{
	if (run->is_held && run->memory <= LARGE_RUN && runs->spare_count < PL_SPARE_RUNS) {
		runs->spares[runs->spare_count++] = run;
		return;
	}
	release(runs, run);
	g_free(run);
}

void pl_runs_clear(struct pl_runs *runs)
{
	while (runs->spare_count) {
		struct pl_run *run = runs->spares[--runs->spare_count];

		release(runs, run);
		g_free(run);
	}
	if (runs->copies.name)
		pl_close(&runs->copies.fd);
	pl_buffer_clear(&runs->copies);
}

/* In pieces, so that the buffer does not grow. */
static void put_copy(struct pl_runs *runs, const u8 *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += LARGE_BUFFER)
		pl_put(&runs->copies, bytes + at, MIN(size - at, LARGE_BUFFER));
}

static bool move_to_copies(struct pl_runs *runs, struct pl_run *run, GError **error)
{
	struct pl_read_buffer *buffer = &run->buffer;

	if (!runs->copies.name) {
		int scratch = pl_open_scratch_file(error);

		if (scratch < 0)
			return false;
		pl_buffer_init_fd(&runs->copies, scratch, "a temporary file (TMPDIR can name another folder)");
	}
	buffer->fd = runs->copies.fd;
	buffer->offset = pl_buffer_position(&runs->copies);
	buffer->limit = buffer->offset + buffer->end;
	put_copy(runs, buffer->data, buffer->end);
	return true;
}

/* Grows a held run's buffer to @size bytes or more, or else stops holding it. */
G_GNUC_NO_INLINE static bool make_room(struct pl_runs *runs, struct pl_run *run, size_t size, GError **error)
{
	size_t capacity = (size_t)1 << g_bit_storage(MAX(size, SMALLEST_RUN) - 1);

	if (runs->held_memory - run->memory + capacity <= HELD_BUDGET && (run->is_copy || size <= LARGE_RUN)) {
		pl_read_buffer_compact(&run->buffer, capacity);
		account(runs, run);
		return true;
	}
	if (run->is_copy && !move_to_copies(runs, run, error))
		return false;
	release(runs, run);
	run->is_held = false;
	return true;
}

bool pl_run_append(struct pl_runs *runs, struct pl_run *run, const void *records, size_t size, GError **error)
{
	struct pl_read_buffer *buffer = &run->buffer;

	if (run->is_held && buffer->end + size > run->memory && !make_room(runs, run, buffer->end + size, error))
		return false;
	buffer->limit += size;
	if (run->is_held) {
		memcpy(buffer->data + buffer->end, records, size);
		buffer->end += size;
		return true;
	}
	if (!run->is_copy)
		return true;
	put_copy(runs, records, size);
	return pl_buffer_check(&runs->copies, error);
}

/* The first byte of its file that @run may still read. A turned one has given the end of its bytes. */
static u64 first_needed(const struct pl_run *run)
{
	return run->buffer.offset - (run->is_turned ? run->buffer.start : 0);
}

void pl_runs_settle(struct pl_runs *runs, struct pl_run *const *waiting, size_t count)
{
	if (!runs->copies.name)
		return;
	pl_buffer_flush(&runs->copies, NULL);

	u64 needed = runs->copies.flushed;

	if (needed - runs->reclaimed < RECLAIM_STEP)
		return;
	for (size_t i = 0; i < count; i++)
		if (waiting[i]->buffer.fd == runs->copies.fd)
			needed = MIN(needed, first_needed(waiting[i]));
	if (needed > runs->reclaimed)
		fallocate(runs->copies.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, runs->reclaimed = needed);
}

void pl_run_pause(struct pl_runs *runs, struct pl_run *run)
{
	if (run->is_held || runs->reading_memory <= READING_BUDGET)
		return;

	u64 size = pl_run_size(run);

	run->buffer.offset = first_needed(run);
	run->buffer.limit = run->buffer.offset + size;
	run->is_turned = false;
	release(runs, run);
}

/* A run starts aligned, and so do all its records. */
static bool has_possible_size(const struct perf_event_header *record)
{
	return record->size && record->size % sizeof(u64) == 0;
}

static bool turn(struct pl_run *run)
{
	size_t size = pl_run_size(run);
	const u8 *bytes = pl_read_buffer_peek(&run->buffer, size);

	if (!bytes)
		return false;

	g_autofree u8 *turned = g_malloc(run->buffer.capacity);

	for (size_t at = 0; at < size;) {
		const struct perf_event_header *record = (const void *)(bytes + at);

		if (!has_possible_size(record) || record->size > size - at)
			return false;
		at += record->size;
		memcpy(turned + size - at, record, record->size);
	}
	g_free(run->buffer.data);
	run->buffer.data = g_steal_pointer(&turned);
	run->is_turned = true;
	return true;
}

static const struct perf_event_header *read_record(struct pl_run *run)
{
	if (run->is_backward && !run->is_turned && !turn(run))
		return NULL;

	const struct perf_event_header *record = pl_read_buffer_peek(&run->buffer, sizeof(*record));

	return record && has_possible_size(record) ? pl_read_buffer_peek(&run->buffer, record->size) : NULL;
}

const struct perf_event_header *pl_run_read(struct pl_runs *runs, struct pl_run *run)
{
	if (!run->buffer.data)
		run->buffer.capacity =
			MIN(pl_run_size(run), runs->reading_memory < LARGE_BUDGET ? LARGE_BUFFER : SMALL_BUFFER);

	const struct perf_event_header *record = read_record(run);

	account(runs, run);
	return record;
}

void pl_run_fail(struct pl_runs *runs, const struct pl_run *run, GError **error)
{
	u64 offset = run->is_copy ? run->origin : first_needed(run);

	if (run->buffer.errnum)
		pl_fail_errno(error, run->buffer.errnum, "cannot read the recording at offset %" PRIu64, offset);
	else if (pl_buffer_check(&runs->copies, error))
		pl_fail(error, PL_ERROR_DATA, "the recording changed at offset %" PRIu64 " while it was read", offset);
}
