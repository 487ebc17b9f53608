#include "live/holds/holds.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "live/holds/open_calls.h"
#include "stream/statistics.h"

#include "runtime/shared.h"

#define MIB ((size_t)1024 * 1024)
/* docs/holds.md and the statistic's sentence state these two. The queue can grow to twice MAX_WAITING. */
#define MAX_WAIT (5 * PL_SECOND)
#define MAX_WAITING (32 * MIB)
#define FIRST_COMPACTION MIB

enum fate {
	UNDECIDED,
	KEPT,
	DROPPED,
};

struct hold {
	enum fate fate;
	u32 tid;
	u64 start;
	u32 references; /* one for each of its entries, and one while it is undecided */
	u64 events;
	struct pl_open_calls calls;
};

/* Precedes each record in the queue. */
struct entry {
	struct hold *hold; /* NULL for a record that only waits for its turn */
	u64 number;	   /* among the hold's events */
};

struct event_state {
	enum pl_held_as held_as;
	int time_position;
	u64 dropped;
};

struct pl_holds {
	const struct pl_catalog *catalog;
	struct event_state *events;
	GHashTable *undecided; /* struct hold, by tid */

	struct pl_buffer queue; /* the first undecided event, and all that came after it */
	size_t head;
	size_t compact_at;
	bool is_overfull;
	u64 time;

	u64 outgrown, unended;
};

struct pl_holds *pl_holds_new(const struct pl_catalog *catalog)
{
	struct pl_holds *holds = g_new(struct pl_holds, 1);

	*holds = (struct pl_holds){
		.catalog = catalog,
		.events = g_new(struct event_state, catalog->events->len),
		.undecided = g_hash_table_new(NULL, NULL),
		.compact_at = FIRST_COMPACTION,
	};
	for (u32 i = 0; i < catalog->events->len; i++) {
		const struct pl_event *event = pl_catalog_event(catalog, i);

		holds->events[i] = (struct event_state){ pl_held_as(event), pl_time_position(&event->attr), 0 };
	}
	return holds;
}

void pl_holds_free(struct pl_holds *holds)
{
	if (!holds)
		return;
	pl_holds_finish(holds);
	while (pl_holds_next(holds))
		continue;
	pl_buffer_clear(&holds->queue);
	g_hash_table_unref(holds->undecided);
	g_free(holds->events);
	g_free(holds);
}

static void release(struct hold *hold)
{
	if (!hold || --hold->references)
		return;
	pl_open_calls_clear(&hold->calls);
	g_free(hold);
}

static struct hold *hold_of_thread(const struct pl_holds *holds, u32 tid)
{
	return g_hash_table_lookup(holds->undecided, GUINT_TO_POINTER(tid));
}

/* The thread's later events are in no hold, so the rest of one that is kept early is kept too. */
static void decide(struct pl_holds *holds, struct hold *hold, enum fate fate)
{
	hold->fate = fate;
	g_hash_table_remove(holds->undecided, GUINT_TO_POINTER(hold->tid));
	release(hold);
}

static void take_mark(struct pl_holds *holds, const struct pl_hold_record *record)
{
	u32 tid = record->origin.task >> 32;
	struct hold *hold = hold_of_thread(holds, tid);

	/* A beginning finds a hold only if that one's end was lost, which the kernel has counted. */
	if (hold) {
		holds->unended += record->mark == PL_HOLD_UNENDED;
		decide(holds, hold, record->mark == PL_HOLD_DROP ? DROPPED : KEPT);
	}
	if (record->mark != PL_HOLD_BEGIN)
		return;
	hold = g_new(struct hold, 1);
	*hold = (struct hold){ .tid = tid, .start = record->origin.time, .references = 1 };
	g_hash_table_insert(holds->undecided, GUINT_TO_POINTER(tid), hold);
}

static void take_exit(struct pl_holds *holds, const struct perf_event_header *record)
{
	struct pl_item item;

	if (!pl_record_decode(holds->catalog, record, &item, NULL))
		return;

	struct hold *hold = hold_of_thread(holds, item.sample.tid);

	if (hold) {
		holds->unended++;
		decide(holds, hold, KEPT);
	}
}

/* Adds the sample to its thread's hold, if it belongs there. */
static struct entry entry_for_sample(struct pl_holds *holds, const struct perf_event_header *record)
{
	const struct pl_event *event = pl_record_event(holds->catalog, record);

	if (!event || holds->events[event->index].held_as == PL_HELD_NEVER)
		return (struct entry){};

	/* Every live sample has a time, and before it the pid and the tid. */
	const struct event_state *state = &holds->events[event->index];
	const u64 *time = (const u64 *)(record + 1) + state->time_position;
	struct hold *hold = hold_of_thread(holds, time[-1] >> 32);

	if (!hold || *time < hold->start)
		return (struct entry){};
	if (state->held_as != PL_HELD_ALONE &&
	    !pl_open_calls_take(&hold->calls, holds->catalog, record, state->held_as, hold->events))
		return (struct entry){};
	hold->references++;
	return (struct entry){ hold, hold->events++ };
}

static struct entry *entry_at(const struct pl_holds *holds, size_t position)
{
	return (struct entry *)(holds->queue.data + position);
}

static const struct perf_event_header *record_of(const struct entry *entry)
{
	return (const struct perf_event_header *)(entry + 1);
}

static size_t size_of(const struct entry *entry)
{
	return sizeof(*entry) + record_of(entry)->size;
}

/* If @entry is to be dropped, counts it, and lets go of its hold. */
static bool discard(struct pl_holds *holds, const struct entry *entry)
{
	struct hold *hold = entry->hold;

	if (!hold || hold->fate != DROPPED || pl_open_calls_have(&hold->calls, entry->number))
		return false;
	holds->events[pl_record_event(holds->catalog, record_of(entry))->index].dropped++;
	release(hold);
	return true;
}

/* Frees the room of what has left or was dropped, so that other threads' dropped events cannot crowd out a hold. */
static void compact(struct pl_holds *holds)
{
	size_t length = 0;

	for (size_t position = holds->head; position < holds->queue.length;) {
		const struct entry *entry = entry_at(holds, position);
		size_t size = size_of(entry);

		position += size;
		if (discard(holds, entry))
			continue;
		memmove(entry_at(holds, length), entry, size);
		length += size;
	}
	holds->head = 0;
	holds->queue.length = length;
	holds->compact_at = CLAMP(2 * length, FIRST_COMPACTION, 2 * MAX_WAITING);
	holds->is_overfull = length > MAX_WAITING;
}

bool pl_holds_take(struct pl_holds *holds, const struct perf_event_header *record)
{
	struct entry entry = {};

	if (record->type == PL_RECORD_HOLD) {
		take_mark(holds, (const void *)record);
		return false;
	}
	if (record->type == PERF_RECORD_SAMPLE)
		entry = entry_for_sample(holds, record);
	else if (record->type == PERF_RECORD_EXIT)
		take_exit(holds, record);
	if (holds->head == holds->queue.length) {
		holds->head = holds->queue.length = 0;
		if (!entry.hold)
			return true;
	}
	pl_put(&holds->queue, &entry, sizeof(entry));
	pl_put(&holds->queue, record, record->size);
	if (holds->queue.length >= holds->compact_at)
		compact(holds);
	return false;
}

static u64 time_of_head(const struct pl_holds *holds)
{
	return pl_record_time(holds->catalog, record_of(entry_at(holds, holds->head)));
}

static bool head_can_wait(struct pl_holds *holds)
{
	holds->is_overfull = holds->is_overfull && holds->queue.length - holds->head > MAX_WAITING;
	return !holds->is_overfull && holds->time <= time_of_head(holds) + MAX_WAIT;
}

const struct perf_event_header *pl_holds_next(struct pl_holds *holds)
{
	while (holds->head < holds->queue.length) {
		const struct entry *entry = entry_at(holds, holds->head);

		if (entry->hold && entry->hold->fate == UNDECIDED) {
			if (head_can_wait(holds))
				return NULL;
			holds->outgrown++;
			decide(holds, entry->hold, KEPT);
		}
		holds->head += size_of(entry);
		if (!discard(holds, entry)) {
			release(entry->hold);
			return record_of(entry);
		}
	}
	return NULL;
}

void pl_holds_reach(struct pl_holds *holds, u64 time)
{
	holds->time = time;
}

void pl_holds_finish(struct pl_holds *holds)
{
	g_autoptr(GList) undecided = g_hash_table_get_values(holds->undecided);

	for (const GList *item = undecided; item; item = item->next) {
		holds->unended++;
		decide(holds, item->data, KEPT);
	}
}

u64 pl_holds_reached(const struct pl_holds *holds)
{
	return holds->head < holds->queue.length ? MIN(holds->time, time_of_head(holds) - 1) : holds->time;
}

u64 pl_holds_take_count(struct pl_holds *holds, const struct pl_event *event)
{
	u64 count = holds->events[event->index].dropped;

	holds->events[event->index].dropped = 0;
	return count;
}

void pl_holds_count(const struct pl_holds *holds, GArray *statistics)
{
	pl_statistics_add(statistics, (struct pl_statistic){ PL_STATISTIC_OUTGROWN_HOLDS, .count = holds->outgrown });
	pl_statistics_add(statistics, (struct pl_statistic){ PL_STATISTIC_UNENDED_HOLDS, .count = holds->unended });
}
