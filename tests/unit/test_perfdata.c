/* The writer and the flight recorder, judged by what the reader gets back. */
#include <glib/gstdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/synthesize.h"
#include "perfdata/flight.h"
#include "perfdata/format.h"
#include "perfdata/reader.h"
#include "perfdata/writer.h"
#include "stream/stream.h"

#define PID 7
#define MAPPED 0x1000

enum {
	NUMBERED_ID = 1,
	MAP_ID
};

struct __attribute__((packed, aligned(8))) sample {
	struct perf_event_header header;
	u64 id;
	u32 pid, tid;
	u64 time, cpu;
	u32 raw_size;
	u8 common[12];
	u64 number;
};

/* What a file holds. Its numbers are checked to be an unbroken run, by a task whose name and mapping are known. */
struct contents {
	struct pl_summary summary;
	u64 first;
	u64 map_bytes;
	bool opens;
};

static const struct pl_type number_type = { .kind = PL_TYPE_INT, .name = "u64", .size = 8 };
static const struct pl_member number_member = { "number", &number_type, 12 * 8, 0 };
static const struct pl_type numbered_type = { PL_TYPE_STRUCT, .name = "", .size = 20, .count = 1,
					      .members = &number_member };

static struct pl_catalog *new_catalog(void)
{
	struct pl_catalog *catalog = pl_catalog_new();
	struct perf_event_attr attr = { .sample_type = PL_SAMPLE_BASE | PERF_SAMPLE_RAW, .sample_id_all = 1 };

	pl_catalog_add_id(catalog, pl_catalog_add(catalog, "test:numbered", &attr), NUMBERED_ID);
	pl_catalog_add_id(catalog, pl_catalog_add(catalog, "test:map", &attr), MAP_ID);
	pl_catalog_event(catalog, 0)->fields = &numbered_type;
	pl_catalog_event(catalog, 1)->role = PL_ROLE_MAP;
	return catalog;
}

static struct sample numbered(u64 number)
{
	return (struct sample){ { PERF_RECORD_SAMPLE, 0, sizeof(struct sample) },
				NUMBERED_ID,
				PID,
				PID,
				.time = (number + 1) * 1000,
				.raw_size = 20,
				.number = number };
}

static struct pl_buffer task_records(const struct pl_catalog *catalog)
{
	struct pl_sample who = { pl_catalog_event(catalog, 0), .cpumode = PERF_RECORD_MISC_USER, PID, PID };
	struct pl_buffer records = {};

	pl_record_synthesize(&records, &(struct pl_item){ PL_ITEM_COMM, .sample = who, .comm.name = "worker" });
	pl_record_synthesize(&records,
			     &(struct pl_item){ PL_ITEM_MMAP, .sample = who, .mmap = { MAPPED, 1, 0, "/a" } });
	return records;
}

static struct pl_writer *start_writer(const struct pl_catalog *catalog, const struct pl_writer_options *options,
				      u64 count)
{
	struct pl_writer *writer = pl_writer_new(options, NULL, NULL);
	g_auto(pl_buffer) records = task_records(catalog);

	g_assert_true(pl_writer_start(writer, catalog, NULL));
	pl_record_for_each(record, &records)
		g_assert_true(pl_writer_write(writer, record, NULL));
	for (u64 i = 0; i < count; i++) {
		struct sample sample = numbered(i);

		g_assert_true(pl_writer_write(writer, &sample.header, NULL));
		if (count < 100)
			g_assert_true(pl_writer_flush(writer, NULL));
	}
	return writer;
}

static void record_numbers(const struct pl_writer_options *options, u64 count)
{
	g_autoptr(pl_catalog) catalog = new_catalog();
	g_autoptr(pl_writer) writer = start_writer(catalog, options, count);

	g_assert_true(pl_writer_finish(writer, NULL));
}

static struct contents read_back(const char *path)
{
	g_autoptr(pl_source) source = pl_perfdata_open(path, NULL, NULL);
	g_autoptr(pl_stream) stream = source ? pl_stream_new(source, NULL) : NULL;
	g_autoptr(GError) error = NULL;
	struct contents contents = { .opens = source };
	const struct pl_item *item;

	while (stream && pl_stream_next(stream, &item, &error) == PL_NEXT_RECORD) {
		if (item->kind == PL_ITEM_SAMPLE && !pl_item_is_event(item))
			contents.map_bytes += item->record->size;
		if (!pl_item_is_event(item))
			continue;

		struct pl_value fields = pl_sample_fields(&item->sample);
		struct pl_value number = pl_value_member(&fields, &fields.type->members[0]);

		if (stream->summary.events == 1)
			contents.first = pl_value_int(&number);
		g_assert_cmpuint(pl_value_int(&number), ==, contents.first + stream->summary.events - 1);
		g_assert_cmpstr(item->task->comm, ==, "worker");
		g_assert_nonnull(pl_tasks_find_mapping(stream->tasks, PID, MAPPED));
	}
	g_assert_no_error(error);
	if (stream)
		contents.summary = stream->summary;
	return contents;
}

static void remove_directory(void *path)
{
	g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);

	for (const char *name; (name = g_dir_read_name(entries));)
		g_assert_no_errno(unlink(name));
	g_assert_no_errno(rmdir(path));
	g_free(path);
}

/* A directory that goes with the test. G_TEST_OPTION_ISOLATE_DIRS would do, but it leaks. */
static void enter_directory(void)
{
	char *path = g_dir_make_tmp("probelet-XXXXXX", NULL);

	g_assert_no_errno(chdir(path));
	g_test_queue_destroy(remove_directory, path);
}

static GList *list_directory(void)
{
	g_autoptr(GDir) directory = g_dir_open(".", 0, NULL);
	GList *names = NULL;

	for (const char *name; (name = g_dir_read_name(directory));)
		names = g_list_insert_sorted(names, g_strdup(name), (GCompareFunc)strcmp);
	return names;
}

static off_t size_of(const char *path)
{
	struct stat status;

	return stat(path, &status) ? -1 : status.st_size;
}

static void test_round_trip(const void *compression)
{
	g_autoptr(pl_catalog) catalog = new_catalog();
	g_autofree struct sample *largest = g_malloc0(PL_MAX_RECORD_SIZE);
	g_auto(pl_buffer) counts = {};

	enter_directory();

	struct pl_writer_options options = { "file", .compression = GPOINTER_TO_INT(compression) };
	g_autoptr(pl_writer) writer = start_writer(catalog, &options, 30000);
	struct pl_sample when = { .event = pl_catalog_event(catalog, 1) };

	*largest = (struct sample){ { PERF_RECORD_SAMPLE, 0, PL_MAX_RECORD_SIZE }, .id = MAP_ID };
	g_assert_true(pl_writer_write(writer, &largest->header, NULL));
	pl_record_synthesize(&counts, &(struct pl_item){ PL_ITEM_LOST, .sample = when, .count = 3 });
	pl_record_synthesize(&counts, &(struct pl_item){ PL_ITEM_FILTERED, .sample = when, .count = 4 });
	pl_record_for_each(record, &counts)
		g_assert_true(pl_writer_write(writer, record, NULL));
	g_assert_true(pl_writer_finish(writer, NULL));

	struct contents contents = read_back("file");

	g_assert_cmpuint(contents.summary.events, ==, 30000);
	g_assert_cmpuint(contents.summary.lost, ==, 3);
	g_assert_cmpuint(contents.summary.filtered, ==, 4);
	g_assert_cmpuint(contents.map_bytes, ==, PL_MAX_RECORD_SIZE);
	g_assert_false(contents.summary.cut);
	g_assert_cmpuint(pl_writer_size(writer), ==, size_of("file"));
	g_assert_true((size_of("file") < 30000 * 16) == (compression != NULL));
}

/* The count of events must fall one at a time, so none that was whole is missed. */
static void test_cut_anywhere(const void *compression)
{
	u64 events = 10;

	enter_directory();
	record_numbers(&(struct pl_writer_options){ "file", .compression = GPOINTER_TO_INT(compression) }, events);
	for (off_t size = size_of("file") - 1; size >= 0; size--) {
		g_assert_no_errno(truncate("file", size));

		struct contents contents = read_back("file");

		g_assert_true(contents.opens ? contents.summary.cut : !events);
		g_assert_cmpuint(events - contents.summary.events, <=, 1);
		events = contents.summary.events;
	}
}

static void test_older_file_is_kept(void)
{
	struct pl_writer_options options = { .path = "file" };

	enter_directory();
	record_numbers(&options, 1);
	pl_writer_free(pl_writer_new(&options, NULL, NULL));
	g_assert_cmpint(size_of("file.old"), ==, -1);
	for (u64 count = 2; count <= 3; count++) {
		record_numbers(&options, count);
		g_assert_cmpuint(read_back("file").summary.events, ==, count);
		g_assert_cmpuint(read_back("file.old").summary.events, ==, count - 1);
	}
}

static void test_max_size(void)
{
	enter_directory();
	record_numbers(&(struct pl_writer_options){ "file", .max_size = 100000 }, 5000);

	struct pl_summary summary = read_back("file").summary;

	g_assert_cmpuint(summary.events + summary.lost, ==, 5000);
	g_assert_cmpint(size_of("file"), >=, 100000);
	g_assert_cmpint(size_of("file"), <, 104000);
}

static void test_switch(void)
{
	u64 next = 0;

	enter_directory();
	record_numbers(&(struct pl_writer_options){ "file", .switch_size = 1000 * sizeof(struct sample) }, 4500);

	GList *names = list_directory();

	g_assert_cmpuint(g_list_length(names), ==, 5);
	for (GList *name = names; name; name = name->next) {
		struct contents contents = read_back(name->data);

		g_assert_true(g_regex_match_simple("^file\\.\\d{16}$", name->data, 0, 0));
		g_assert_false(contents.summary.cut);
		g_assert_cmpuint(contents.first, ==, next);
		next += contents.summary.events;
	}
	g_assert_cmpuint(next, ==, 4500);
	g_list_free_full(names, g_free);
}

static void test_flight(void)
{
	/* An event a microsecond. The second is too soon after the first, and the last is past the cap. */
	static const u64 triggers[] = { 20000, 22000, 40000, 60000 };
	struct pl_flight_options options = { "file", 100000, .max_snapshots = 2, .interval = 10000 * 1000 };
	g_autoptr(pl_catalog) catalog = new_catalog();
	g_auto(pl_buffer) records = task_records(catalog);

	enter_directory();
	g_assert_true(g_file_set_contents("file.1", "taken", -1, NULL));

	g_autoptr(pl_flight) flight = pl_flight_new(&options, NULL, NULL);

	pl_flight_start(flight, catalog, NULL, NULL);
	pl_record_for_each(record, &records)
		g_assert_true(pl_flight_write(flight, record, NULL));
	for (u64 i = 0, next = 0; i < 70000; i++) {
		struct sample sample = numbered(i);

		if (next < G_N_ELEMENTS(triggers) && i + 5000 >= triggers[next])
			pl_flight_trigger(flight, numbered(triggers[next++]).time, 1);
		g_assert_true(pl_flight_write(flight, &sample.header, NULL));
	}
	pl_flight_finish(flight);
	g_assert_cmpuint(pl_flight_counts(flight)->snapshots, ==, 2);
	g_assert_cmpuint(pl_flight_counts(flight)->suppressed, ==, 2);
	g_assert_cmpuint(pl_flight_counts(flight)->seen.events, ==, 70000);
	g_assert_cmpint(size_of("file.1"), ==, strlen("taken"));
	g_assert_cmpint(size_of("file.4"), ==, -1);
	for (int i = 0; i < 2; i++) {
		struct contents contents = read_back(i ? "file.3" : "file.2");

		g_assert_cmpuint(contents.summary.events, ==, options.size / sizeof(struct sample));
		g_assert_cmpuint(contents.first + contents.summary.events * 9 / 10, <, triggers[2 * i]);
		g_assert_cmpuint(contents.first + contents.summary.events, >, triggers[2 * i]);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/perfdata/round-trip", NULL, test_round_trip);
	g_test_add_data_func("/perfdata/round-trip-compressed", GINT_TO_POINTER(1), test_round_trip);
	g_test_add_data_func("/perfdata/cut-anywhere", NULL, test_cut_anywhere);
	g_test_add_data_func("/perfdata/cut-anywhere-compressed", GINT_TO_POINTER(1), test_cut_anywhere);
	g_test_add_func("/perfdata/older-file-is-kept", test_older_file_is_kept);
	g_test_add_func("/perfdata/max-size", test_max_size);
	g_test_add_func("/perfdata/switch", test_switch);
	g_test_add_func("/perfdata/flight", test_flight);
	return g_test_run();
}
