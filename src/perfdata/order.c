#include "perfdata/order.h"

#include <fcntl.h>

#include "base/buffer.h"
#include "base/fd.h"
#include "model/record.h"

/* The first few runs that are open together get large buffers. Past the budget, only the run being read has one. */
#define LARGE_BUFFER (128 * 1024)
#define SMALL_BUFFER (8 * 1024)
#define LARGE_BUDGET (8 * 1024 * 1024)
#define BUDGET (20 * 1024 * 1024)
#define RECLAIM_STEP (16 * 1024 * 1024)

struct run {
	u64 time; /* of its next record */
	u64 last_time;
	u64 number;
	u64 origin; /* where a copied run came from; 0 for one that is read in place */
	size_t memory;
	struct pl_read_buffer buffer;
};

struct pl_order {
	const struct pl_catalog *catalog;
	GPtrArray *heap;  /* struct run, the earliest first */
	struct run *open; /* the one being added to, not yet in the heap */
	u64 run_count;
	u64 newest;
	u64 newest_before_round;
	u64 limit; /* records up to this time are due */
	u64 given; /* no record that was given is later */
	u64 late_count;
	size_t memory;
	bool is_due;
	bool must_advance;
	bool is_alone; /* all of the first run is due, and comes before every other */
	struct pl_buffer copies;
	u64 reclaimed;
};

struct pl_order *pl_order_new(const struct pl_catalog *catalog)
{
	struct pl_order *order = g_new0(struct pl_order, 1);

	order->catalog = catalog;
	order->heap = g_ptr_array_new();
	return order;
}

static void free_run(void *data, void *unused)
{
	struct run *run = data;

	if (run)
		pl_read_buffer_release(&run->buffer);
	g_free(run);
}

void pl_order_free(struct pl_order *order)
{
	if (!order)
		return;
	g_ptr_array_foreach(order->heap, free_run, NULL);
	g_ptr_array_unref(order->heap);
	free_run(order->open, NULL);
	if (order->copies.name)
		pl_close(&order->copies.fd);
	pl_buffer_clear(&order->copies);
	g_free(order);
}

static bool is_before(const struct run *a, const struct run *b)
{
	return a->time != b->time ? a->time < b->time : a->number < b->number;
}

static void close_run(struct pl_order *order)
{
	struct run *run = g_steal_pointer(&order->open);
	size_t at = order->heap->len;

	if (!run)
		return;
	g_ptr_array_add(order->heap, run);
	for (void **heap = order->heap->pdata; at && is_before(run, heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	order->heap->pdata[at] = run;
}

static void sift_down(GPtrArray *array)
{
	void **heap = array->pdata;
	struct run *run = heap[0];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < array->len; at = child) {
		if (child + 1 < array->len && is_before(heap[child + 1], heap[child]))
			child++;
		if (!is_before(heap[child], run))
			break;
		heap[at] = heap[child];
	}
	heap[at] = run;
}

static bool copy(struct pl_order *order, const struct perf_event_header *record, int *fd, u64 *offset, GError **error)
{
	if (!order->copies.name) {
		int scratch = pl_open_scratch_file(error);

		if (scratch < 0)
			return false;
		pl_buffer_init_fd(&order->copies, scratch, "a temporary file (TMPDIR can name another folder)");
	}
	*fd = order->copies.fd;
	*offset = pl_buffer_position(&order->copies);
	pl_put(&order->copies, record, record->size);
	return pl_buffer_check(&order->copies, error);
}

bool pl_order_add(struct pl_order *order, const struct perf_event_header *record, u64 time, int fd, u64 offset,
		  GError **error)
{
	u64 origin = fd < 0 ? offset : 0;
	struct run *run = order->open;

	if (fd < 0 && !copy(order, record, &fd, &offset, error))
		return false;
	order->newest = MAX(order->newest, time);
	order->late_count += time < order->given;
	if (G_UNLIKELY(!run || time < run->last_time || offset != run->buffer.limit || fd != run->buffer.fd)) {
		close_run(order);
		run = order->open = g_new(struct run, 1);
		*run = (struct run){ time, .number = order->run_count++, origin, .buffer = { fd, .offset = offset } };
	}
	run->last_time = time;
	run->buffer.limit = offset + record->size;
	if (G_UNLIKELY(order->heap->len >= PL_MAX_RUNS))
		pl_order_end_round(order, true);
	return true;
}

void pl_order_extend(struct pl_order *order, struct pl_read_buffer *input)
{
	struct run *run = order->open;
	struct pl_read_buffer rest = *input; /* a copy stays in registers */
	const struct pl_event *known = NULL;
	int position = -1;

	if (!run || run->last_time < order->given)
		return;
	for (const struct perf_event_header *record; (record = pl_read_buffer_held_sample(&rest));) {
		const struct pl_event *event = pl_record_event(order->catalog, record);

		if (event != known) {
			known = event;
			position = event ? pl_time_position(&event->attr) : -1;
		}
		if (position < 0 || (position + 2) * sizeof(u64) > record->size)
			break;

		u64 time = ((const u64 *)(record + 1))[position];

		if (time < run->last_time || time == UINT64_MAX)
			break;
		run->last_time = time;
		pl_read_buffer_take(&rest, record->size);
	}
	order->newest = MAX(order->newest, run->last_time);
	run->buffer.limit += rest.offset - input->offset;
	*input = rest;
}

/* Gives back the disk space of the copies that have been read. */
static void reclaim(struct pl_order *order)
{
	u64 needed = order->copies.flushed;

	if (needed - order->reclaimed < RECLAIM_STEP)
		return;
	for (size_t i = 0; i < order->heap->len; i++) {
		const struct run *run = order->heap->pdata[i];

		if (run->buffer.fd == order->copies.fd)
			needed = MIN(needed, run->buffer.offset);
	}
	if (needed > order->reclaimed)
		fallocate(order->copies.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, order->reclaimed = needed);
}

void pl_order_end_round(struct pl_order *order, bool is_last)
{
	close_run(order);
	order->limit = is_last ? UINT64_MAX : order->newest_before_round;
	order->newest_before_round = order->newest;
	order->is_due = true;
	order->is_alone = false;
	pl_buffer_flush(&order->copies, NULL);
	reclaim(order);
}

bool pl_order_is_due(const struct pl_order *order)
{
	return order->is_due;
}

static void account(struct pl_order *order, struct run *run)
{
	size_t memory = run->buffer.data ? run->buffer.capacity : 0;

	order->memory += memory - run->memory;
	run->memory = memory;
}

/* A run starts aligned, and so do all its records. */
static inline const struct perf_event_header *peek(struct pl_order *order, struct run *run)
{
	struct pl_read_buffer *buffer = &run->buffer;

	if (G_UNLIKELY(!buffer->data))
		buffer->capacity =
			MIN(buffer->limit - buffer->offset, order->memory < LARGE_BUDGET ? LARGE_BUFFER : SMALL_BUFFER);

	const struct perf_event_header *record = pl_read_buffer_peek(buffer, sizeof(*record));

	record = record && record->size && record->size % sizeof(u64) == 0 ? pl_read_buffer_peek(buffer, record->size)
									   : NULL;
	if (G_UNLIKELY(buffer->capacity != run->memory))
		account(order, run);
	return record;
}

static bool leads_to_its_end(const struct pl_order *order, const struct run *run)
{
	for (size_t child = 1; child < MIN(order->heap->len, 3); child++)
		if (((struct run *)order->heap->pdata[child])->time <= run->last_time)
			return false;
	return run->last_time <= order->limit;
}

/* Finds the first run's new place, now that a record has been taken from it. */
static void advance(struct pl_order *order)
{
	struct run *run = order->heap->pdata[0];

	if (run->buffer.offset == run->buffer.limit) {
		order->given = MAX(order->given, run->last_time);
		order->memory -= run->memory;
		order->is_alone = false;
		free_run(g_ptr_array_steal_index_fast(order->heap, 0), NULL);
		if (order->heap->len)
			sift_down(order->heap);
		return;
	}
	if (!order->is_alone)
		order->is_alone = leads_to_its_end(order, run);
	if (order->is_alone)
		return;

	const struct perf_event_header *record = peek(order, run);

	if (!record)
		return;
	order->given = MAX(order->given, run->time);
	run->time = pl_record_time(order->catalog, record);
	sift_down(order->heap);
	if (order->memory > BUDGET && order->heap->pdata[0] != run) {
		pl_read_buffer_release(&run->buffer);
		account(order, run);
	}
}

enum pl_next pl_order_next(struct pl_order *order, const struct perf_event_header **record, u64 *offset, GError **error)
{
	if (order->must_advance)
		advance(order);

	struct run *run = order->heap->len ? order->heap->pdata[0] : NULL;

	order->is_due = order->must_advance = run && run->time <= order->limit;
	if (!order->is_due)
		return PL_NEXT_IDLE;
	*offset = run->origin ?: run->buffer.offset;
	*record = peek(order, run);
	if (G_LIKELY(*record)) {
		pl_read_buffer_take(&run->buffer, (*record)->size);
		return PL_NEXT_RECORD;
	}
	if (run->buffer.errnum)
		pl_fail_errno(error, run->buffer.errnum, "cannot read the recording at offset %" PRIu64, *offset);
	else if (pl_buffer_check(&order->copies, error))
		pl_fail(error, PL_ERROR_DATA, "the recording changed at offset %" PRIu64 " while it was read", *offset);
	order->must_advance = false;
	return PL_NEXT_ERROR;
}

struct pl_read_buffer *pl_order_streak(struct pl_order *order)
{
	struct run *run = order->is_alone ? order->heap->pdata[0] : NULL;

	return run && !run->origin ? &run->buffer : NULL;
}

u64 pl_order_newest(const struct pl_order *order)
{
	return order->newest;
}

u64 pl_order_late_count(const struct pl_order *order)
{
	return order->late_count;
}
