#include "perfdata/flight.h"

#include <errno.h>
#include <sys/stat.h>

#include "kernel/memory.h"
#include "model/synthesize.h"
#include "perfdata/build_id_injector.h"
#include "perfdata/format.h"
#include "perfdata/writer.h"
#include "stream/stack_ids.h"
#include "stream/tasks.h"

#define MIN_SIZE (64 * 1024)
/* A script may emit just after its snapshot(), so one goes on for this many nanoseconds, or this share of the store. */
#define AFTERMATH 1000000
#define AFTERMATH_SHARE 16

struct pl_flight {
	struct pl_flight_options options;
	struct pl_notes *notes;
	const struct pl_catalog *catalog;
	struct pl_flight_counts counts;
	struct pl_build_id_injector *injector;
	struct pl_tasks *tasks; /* as they were just before the oldest record */
	u64 file_number;
	pl_flight_state_fn add_state;
	void *state_data;

	/* A ring in which a record that passes the end runs on into spare room, so that each is in one piece. */
	u8 *store;
	u64 oldest;
	u64 end;

	GArray *triggers; /* u64: the times of the snapshots that are due */
	u64 last_trigger;
	u64 aftermath_size;
};

static struct pl_writer *open_snapshot(struct pl_flight *flight, char **path, GError **error)
{
	struct stat status;

	for (;; flight->file_number++) {
		g_free(*path);
		*path = g_strdup_printf("%s.%" PRIu64, flight->options.path, flight->file_number);
		if (lstat(*path, &status))
			break;
	}
	return pl_writer_new(&(struct pl_writer_options){ .path = *path,
							  .compression = flight->options.compression,
							  .appears_whole = true,
							  .replaces_nothing = true },
			     flight->notes, error);
}

static bool check_options(struct pl_flight *flight, GError **error)
{
	g_autofree char *path = NULL;

	if (!strcmp(flight->options.path, "-"))
		return pl_fail(error, PL_ERROR_USAGE, "--flight writes snapshots as files, so it cannot go with -o -");
	if (flight->options.size < MIN_SIZE)
		return pl_fail(error, PL_ERROR_USAGE, "--flight needs at least %dK, to hold the largest event",
			       MIN_SIZE / 1024);
	if (!pl_memory_check(flight->options.size, "--flight", "give it a smaller size", error))
		return false;

	g_autoptr(pl_writer) trial = open_snapshot(flight, &path, error);

	return trial;
}

struct pl_flight *pl_flight_new(const struct pl_flight_options *options, struct pl_notes *notes, GError **error)
{
	g_autoptr(pl_flight) flight = g_new0(struct pl_flight, 1);

	flight->options = (struct pl_flight_options){
		.path = g_strdup(options->path),
		.size = options->size / sizeof(u64) * sizeof(u64),
		.compression = options->compression,
		.max_snapshots = options->max_snapshots ?: PL_FLIGHT_MAX_SNAPSHOTS,
		.interval = options->interval ?: PL_FLIGHT_INTERVAL,
	};
	flight->notes = notes;
	flight->file_number = 1;
	flight->triggers = g_array_new(false, false, sizeof(u64));
	if (!check_options(flight, error))
		return NULL;
	flight->store = g_try_malloc(flight->options.size + PL_MAX_RECORD_SIZE);
	if (!flight->store) {
		pl_fail_errno(error, ENOMEM, "cannot keep %" PRIu64 " bytes for --flight", options->size);
		return NULL;
	}
	return g_steal_pointer(&flight);
}

void pl_flight_free(struct pl_flight *flight)
{
	if (!flight)
		return;
	pl_build_id_injector_free(flight->injector);
	pl_tasks_free(flight->tasks);
	g_array_unref(flight->triggers);
	g_free(flight->store);
	g_free((char *)flight->options.path);
	g_free(flight);
}

void pl_flight_start(struct pl_flight *flight, const struct pl_catalog *catalog, pl_flight_state_fn add_state,
		     void *data)
{
	flight->catalog = catalog;
	flight->add_state = add_state;
	flight->state_data = data;
	flight->tasks = pl_tasks_new(catalog);
	flight->injector = pl_build_id_injector_new(flight->notes);
}

void pl_flight_trigger(struct pl_flight *flight, u64 time, u64 count)
{
	u64 granted = flight->counts.snapshots + flight->triggers->len;
	bool is_granted = count && granted < flight->options.max_snapshots &&
			  (!granted || time >= flight->last_trigger + flight->options.interval);

	flight->counts.suppressed += count - is_granted;
	if (!is_granted)
		return;
	g_array_append_val(flight->triggers, time);
	flight->last_trigger = time;
}

static struct perf_event_header *record_at(const struct pl_flight *flight, u64 position)
{
	return (struct perf_event_header *)(flight->store + position % flight->options.size);
}

static bool write_all(struct pl_writer *writer, const struct pl_buffer *records, GError **error)
{
	pl_record_for_each(record, records)
		if (!pl_writer_write(writer, record, error))
			return false;
	return true;
}

static bool write_snapshot(struct pl_flight *flight, GError **error)
{
	g_autofree char *path = NULL;
	g_autoptr(pl_writer) writer = open_snapshot(flight, &path, error);
	g_auto(pl_buffer) tasks = {};
	g_auto(pl_buffer) maps = {};

	if (!writer || !pl_writer_start(writer, flight->catalog, error))
		return false;
	if (flight->add_state)
		pl_writer_set_statistics(writer, flight->add_state(flight->state_data, &maps));
	pl_tasks_synthesize(flight->tasks, &tasks);
	if (!write_all(writer, &tasks, error))
		return false;
	for (u64 at = flight->oldest; at < flight->end; at += record_at(flight, at)->size)
		if (!pl_writer_write(writer, record_at(flight, at), error))
			return false;
	if (!write_all(writer, &maps, error) || !pl_writer_finish(writer, error))
		return false;

	g_autofree char *summary = pl_summary_text(pl_writer_summary(writer));

	pl_say(flight->notes, "saved snapshot %s: %s", path, summary);
	return true;
}

static void save(struct pl_flight *flight)
{
	g_autoptr(GError) failure = NULL;

	g_array_remove_index(flight->triggers, 0);
	flight->aftermath_size = 0;
	if (write_snapshot(flight, &failure)) {
		flight->counts.snapshots++;
		return;
	}
	flight->counts.failed++;
	pl_say(flight->notes, "a snapshot was not saved: %s\nthe run goes on, and keeps its events for the next one",
	       failure->message);
}

static bool is_due_before(struct pl_flight *flight, const struct perf_event_header *record)
{
	u64 trigger = g_array_index(flight->triggers, u64, 0);
	u64 time = pl_record_time(flight->catalog, record);

	if (time <= trigger)
		return false;
	flight->aftermath_size += record->size;
	return time - trigger > AFTERMATH || flight->aftermath_size > flight->options.size / AFTERMATH_SHARE;
}

static void drop_oldest(struct pl_flight *flight)
{
	const struct perf_event_header *record = record_at(flight, flight->oldest);
	struct pl_item item;

	flight->oldest += record->size;
	if ((record->type == PERF_RECORD_SAMPLE && pl_record_event(flight->catalog, record)->role != PL_ROLE_MAP) ||
	    !pl_record_decode(flight->catalog, record, &item, NULL))
		return;
	pl_tasks_update(flight->tasks, &item);
	if (pl_item_is_definition(&item))
		pl_tasks_keep_stack(flight->tasks, &item);
}

bool pl_flight_write(struct pl_flight *flight, const struct perf_event_header *record, GError **error)
{
	struct pl_item item;

	while (flight->triggers->len && is_due_before(flight, record))
		save(flight);
	item.kind = PL_ITEM_SAMPLE;
	item.record = record;
	item.sample.event = record->type == PERF_RECORD_SAMPLE ? pl_record_event(flight->catalog, record) : NULL;
	if (!item.sample.event && !pl_record_decode(flight->catalog, record, &item, error))
		return false;
	if (item.kind != PL_ITEM_SAMPLE)
		pl_build_id_inject(flight->injector, &item);
	pl_summary_count(&flight->counts.seen, &item);
	while (flight->end + record->size - flight->oldest > flight->options.size)
		drop_oldest(flight);
	memcpy(record_at(flight, flight->end), item.record, record->size);
	flight->end += record->size;
	return true;
}

void pl_flight_flush(struct pl_flight *flight, u64 reached)
{
	if (reached >= flight->last_trigger + AFTERMATH)
		pl_flight_finish(flight);
}

void pl_flight_finish(struct pl_flight *flight)
{
	while (flight->triggers->len)
		save(flight);
}

const struct pl_flight_counts *pl_flight_counts(const struct pl_flight *flight)
{
	return &flight->counts;
}
