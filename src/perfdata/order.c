#include "perfdata/order.h"

#include "model/record.h"

struct pl_order {
	const struct pl_catalog *catalog;
	struct pl_runs runs;
	struct pl_run **heap; /* the earliest first */
	size_t count, room;   /* of @heap */
	struct pl_run *open;  /* the one being added to, not yet in the heap */
	u64 run_count;
	u64 newest;
	u64 newest_before_round;
	u64 limit; /* records up to this time are due */
	u64 given; /* no record that was given is later */
	u64 late_count;
	bool has_backward_rings; /* perf record --overwrite */
	bool is_due;
	bool must_advance;
	bool is_alone; /* all of the first run is due, and comes before every other */
};

struct pl_order *pl_order_new(const struct pl_catalog *catalog)
{
	struct pl_order *order = g_new0(struct pl_order, 1);

	order->catalog = catalog;
	for (guint i = 0; i < catalog->events->len; i++)
		order->has_backward_rings |= pl_catalog_event(catalog, i)->attr.write_backward;
	return order;
}

void pl_order_free(struct pl_order *order)
{
	if (!order)
		return;
	for (size_t i = 0; i < order->count; i++)
		pl_run_free(&order->runs, order->heap[i]);
	if (order->open)
		pl_run_free(&order->runs, order->open);
	pl_runs_clear(&order->runs);
	g_free(order->heap);
	g_free(order);
}

static bool is_before(const struct pl_run *a, const struct pl_run *b)
{
	return a->time != b->time ? a->time < b->time : a->number < b->number;
}

static void close_run(struct pl_order *order)
{
	struct pl_run *run = g_steal_pointer(&order->open);

	if (!run)
		return;
	if (!pl_run_size(run)) { /* its first record could not be kept */
		pl_run_free(&order->runs, run);
		return;
	}
	if (order->count == order->room) {
		order->room = MAX(2 * order->room, 16);
		order->heap = g_renew(struct pl_run *, order->heap, order->room);
	}

	size_t at = order->count++;

	for (; at && is_before(run, order->heap[(at - 1) / 2]); at = (at - 1) / 2)
		order->heap[at] = order->heap[(at - 1) / 2];
	order->heap[at] = run;
}

/* Puts @run in place of the heap's first. */
static inline void sift_down(struct pl_order *order, struct pl_run *run)
{
	struct pl_run **heap = order->heap;
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < order->count; at = child) {
		if (child + 1 < order->count && is_before(heap[child + 1], heap[child]))
			child++;
		if (!is_before(heap[child], run))
			break;
		heap[at] = heap[child];
	}
	heap[at] = run;
}

/* Whether @size more bytes, the last of them a record of this @time, would leave @run sorted. */
static inline bool goes_on(const struct pl_run *run, u64 time, size_t size)
{
	if (run->is_backward)
		return time < run->time && pl_run_size(run) + size <= PL_MAX_BACKWARD_RUN;
	return time >= run->last_time;
}

static inline void stretch(struct pl_run *run, u64 time)
{
	if (run->is_backward)
		run->time = time;
	else
		run->last_time = time;
}

static bool adjoins(const struct pl_run *run, int fd, u64 offset)
{
	return run->is_copy ? fd < 0 : fd == run->buffer.fd && offset == run->buffer.limit;
}

static bool is_from_backward_ring(const struct pl_order *order, const struct perf_event_header *record)
{
	const struct pl_event *event = order->has_backward_rings ? pl_record_event(order->catalog, record) : NULL;

	return event && event->attr.write_backward;
}

/* Passes the samples in @input that go on with @run, and returns their size. */
static size_t pass_followers(const struct pl_order *order, struct pl_run *run, struct pl_read_buffer *input)
{
	/* Copies stay in registers. */
	struct pl_read_buffer rest = *input;
	struct pl_run grown = *run;
	const struct pl_event *known = NULL;
	int position = -1;

	for (const struct perf_event_header *record; (record = pl_read_buffer_held_sample(&rest));) {
		const struct pl_event *event = pl_record_event(order->catalog, record);

		if (event != known) {
			known = event;
			position = event ? pl_time_position(&event->attr) : -1;
		}
		if (position < 0 || (position + 2) * sizeof(u64) > record->size)
			break;

		u64 time = ((const u64 *)(record + 1))[position];

		if (!goes_on(&grown, time, rest.start - input->start + record->size))
			break;
		if (!time || time < order->given || time == UINT64_MAX)
			break;
		stretch(&grown, time);
		rest.start += record->size;
	}

	size_t size = rest.start - input->start;

	run->time = grown.time;
	run->last_time = grown.last_time;
	input->start += size;
	input->offset += size;
	return size;
}

bool pl_order_add(struct pl_order *order, const struct perf_event_header *record, u64 time, struct pl_origin origin,
		  GError **error)
{
	struct pl_run *run = order->open;

	if (!run || !adjoins(run, origin.fd, origin.offset) || !goes_on(run, time, record->size)) {
		close_run(order);
		run = order->open = pl_run_new(&order->runs, origin.fd, origin.offset);
		run->time = run->last_time = time;
		run->number = order->run_count++;
		run->is_backward = is_from_backward_ring(order, record);
	}
	stretch(run, time);
	order->late_count += time < order->given;
	if (!pl_run_append(&order->runs, run, record, record->size, error))
		return false;

	bool is_full = order->count >= PL_MAX_RUNS;
	size_t size = origin.rest && !is_full ? pass_followers(order, run, origin.rest) : 0;

	order->newest = MAX(order->newest, run->last_time);
	if (size && !pl_run_append(&order->runs, run, origin.rest->data + origin.rest->start - size, size, error))
		return false;
	if (is_full)
		pl_order_end_round(order, true);
	return true;
}

void pl_order_end_round(struct pl_order *order, bool is_last)
{
	close_run(order);
	order->limit = is_last ? UINT64_MAX : order->newest_before_round;
	order->newest_before_round = order->newest;
	order->is_due = true;
	order->is_alone = false;
	pl_runs_settle(&order->runs, order->heap, order->count);
}

bool pl_order_is_due(const struct pl_order *order)
{
	return order->is_due;
}

static bool leads_to_its_end(const struct pl_order *order, const struct pl_run *run)
{
	for (size_t child = 1; child < MIN(order->count, 3); child++)
		if (order->heap[child]->time <= run->last_time)
			return false;
	return run->last_time <= order->limit;
}

/* Finds the first run's new place, now that a record has been taken from it. */
static void advance(struct pl_order *order)
{
	struct pl_run *run = order->heap[0];

	if (!pl_run_size(run)) {
		order->given = MAX(order->given, run->last_time);
		order->is_alone = false;
		pl_run_free(&order->runs, run);
		if (--order->count)
			sift_down(order, order->heap[order->count]);
		return;
	}

	const struct perf_event_header *record = order->is_alone ? NULL : pl_run_peek(&order->runs, run);

	if (!record)
		return;
	order->given = MAX(order->given, run->time);
	run->time = pl_record_time(order->catalog, record);
	sift_down(order, run);
	if (order->heap[0] != run)
		pl_run_pause(&order->runs, run);
}

enum pl_next pl_order_next(struct pl_order *order, const struct perf_event_header **record, u64 *offset,
			   struct pl_streak *streak, GError **error)
{
	if (order->must_advance)
		advance(order);

	struct pl_run *run = order->count ? order->heap[0] : NULL;

	order->is_due = order->must_advance = run && run->time <= order->limit;
	if (!order->is_due)
		return PL_NEXT_IDLE;
	*record = pl_run_peek(&order->runs, run);
	if (G_UNLIKELY(!*record)) {
		pl_run_fail(&order->runs, run, error);
		order->must_advance = false;
		return PL_NEXT_ERROR;
	}
	*offset = pl_run_position(run, *record);
	pl_read_buffer_take(&run->buffer, (*record)->size);
	if (!order->is_alone)
		order->is_alone = leads_to_its_end(order, run);
	if (order->is_alone)
		*streak = (struct pl_streak){ &run->buffer, run };
	return PL_NEXT_RECORD;
}

u64 pl_order_newest(const struct pl_order *order)
{
	return order->newest;
}

u64 pl_order_late_count(const struct pl_order *order)
{
	return order->late_count;
}
