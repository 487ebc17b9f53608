#include "perfdata/writer.h"

#include <errno.h>
#include <unistd.h>

#include "model/synthesize.h"
#include "perfdata/build_id_injector.h"
#include "perfdata/event_format.h"
#include "perfdata/file_writer.h"
#include "perfdata/stored_statistics.h"
#include "stream/stack_ids.h"
#include "stream/statistics.h"
#include "stream/tasks.h"
#include "perfdata/jit_maps.h"

#define LISTS_BEFORE_RAW (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN)
/* How far the last rows of the maps, and the records that go with them, may take a recording past max_size. */
#define CLOSING_ROOM (64 * 1024)

/* Perf picks a format by the id at the start of the raw record, so that is set in each copy. */
struct marking {
	u16 id;		/* 0 for an event that needs none */
	u16 raw_offset; /* 0 when it varies */
};

struct pl_writer {
	struct pl_writer_options options;
	struct pl_notes *notes;
	struct pl_description description;
	struct marking *markings; /* by event */
	struct pl_file_writer *output;
	struct pl_build_id_injector *injector;
	struct pl_jit_keeper *jit_keeper;
	struct pl_tasks *tasks; /* only when it switches */
	struct pl_summary summary;
	u64 earlier_size; /* of the finished files */
	u64 switch_position;
	s64 switch_time;
	s64 name_time; /* in this output's name, in hundredths of a second */
	bool is_full;
	struct pl_item overflow; /* the events that came when it was full */
	u64 unsaved_rows;
	const GArray *statistics;
	struct pl_buffer stored_statistics; /* as this file has them so far */
	GQueue finished;		    /* with max_files: the paths, oldest first */
};

static bool switches(const struct pl_writer_options *options)
{
	return options->switch_size || options->switch_nanoseconds || options->switch_on_request;
}

static struct pl_file_writer *open_file(struct pl_writer *writer, GError **error)
{
	const struct pl_writer_options *options = &writer->options;

	if (!switches(options))
		return pl_file_writer_open(
			options->path, options->replaces_nothing ? PL_EXISTING_REFUSE : PL_EXISTING_KEEP_OLD, error);
	writer->name_time = MAX(g_get_real_time() / 10000, writer->name_time + 1);

	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(writer->name_time / 100);
	g_autofree char *date = g_date_time_format(time, "%Y%m%d%H%M%S");
	g_autofree char *path = g_strdup_printf("%s.%s%02d", options->path, date, (int)(writer->name_time % 100));

	return pl_file_writer_open(path, PL_EXISTING_KEEP_OLD, error);
}

/* Only root can give a file away. Anyone else keeps it, and then keeps it private. */
static bool give_away(const struct pl_outfile *file, const struct stat *owner, GError **error)
{
	if (fchown(file->out.fd, owner->st_uid, owner->st_gid) || !fchmod(file->out.fd, owner->st_mode & DEFFILEMODE))
		return true;
	return pl_fail_errno(error, errno, "cannot set the permissions of %s", file->path);
}

struct pl_writer *pl_writer_new(const struct pl_writer_options *options, struct pl_notes *notes, GError **error)
{
	g_autoptr(pl_writer) writer = g_new0(struct pl_writer, 1);

	writer->options = *options;
	writer->options.path = g_strdup(options->path);
	writer->notes = notes;
	if (switches(options) && !strcmp(options->path, "-"))
		pl_fail(error, PL_ERROR_USAGE, "--switch-output needs files, so it cannot go with -o -");
	else
		writer->output = open_file(writer, error);
	if (!writer->output || (options->owner && !give_away(writer->output->file, options->owner, error)))
		return NULL;
	return g_steal_pointer(&writer);
}

void pl_writer_free(struct pl_writer *writer)
{
	if (!writer)
		return;
	pl_file_writer_free(writer->output);
	pl_build_id_injector_free(writer->injector);
	pl_jit_keeper_free(writer->jit_keeper);
	pl_buffer_clear(&writer->description.jit_maps);
	pl_tasks_free(writer->tasks);
	g_clear_pointer(&writer->description.build_ids, g_hash_table_unref);
	g_free(writer->description.attrs);
	g_free(writer->markings);
	pl_buffer_clear(&writer->stored_statistics);
	g_queue_clear_full(&writer->finished, g_free);
	g_free((char *)writer->options.path);
	g_free(writer);
}

static void list_build_id(void *path, void *id, void *table)
{
	if (((struct pl_build_id *)id)->size && !g_hash_table_contains(table, path))
		g_hash_table_insert(table, g_strdup(path), g_memdup2(id, sizeof(struct pl_build_id)));
}

static void list_mapping(struct pl_writer *writer, const struct pl_item *item)
{
	if (item->kind != PL_ITEM_MMAP)
		return;

	const char *path = g_str_has_prefix(item->mmap.path, PL_KERNEL_FILE) ? PL_KERNEL_FILE : item->mmap.path;

	list_build_id((char *)path, (void *)&item->mmap.build_id, writer->description.build_ids);
}

static bool append(struct pl_writer *writer, const struct perf_event_header *record, bool is_hidden, GError **error)
{
	if (is_hidden)
		pl_extension_put(writer->output->records, PL_EXTENSION_RECORD, record, record->size);
	else
		pl_put(writer->output->records, record, record->size);
	if (!pl_file_writer_round_is_due(writer->output))
		return true;
	return pl_file_writer_end_round(writer->output, error);
}

static bool start_file(struct pl_writer *writer, GError **error)
{
	const struct pl_writer_options *options = &writer->options;
	g_auto(pl_buffer) state = {};

	pl_file_writer_start(writer->output, &writer->description);
	if (writer->tasks)
		pl_tasks_synthesize(writer->tasks, &state);
	g_hash_table_remove_all(writer->description.build_ids);
	writer->stored_statistics.length = 0;
	pl_record_for_each(record, &state) {
		struct pl_item item;

		if (pl_record_decode(writer->description.catalog, record, &item, NULL))
			list_mapping(writer, &item);
		if (!append(writer, record, record->type == PERF_RECORD_SAMPLE || record->type == PL_RECORD_FRAME,
			    error))
			return false;
	}
	writer->switch_position =
		options->switch_size ? pl_file_writer_size(writer->output) + options->switch_size : UINT64_MAX;
	writer->switch_time = g_get_monotonic_time() + (s64)(options->switch_nanoseconds / 1000);
	if (options->appears_whole)
		return true;
	return pl_outfile_publish(writer->output->file, error);
}

bool pl_writer_start(struct pl_writer *writer, const struct pl_catalog *catalog, GError **error)
{
	struct pl_description *description = &writer->description;

	*description = (struct pl_description){ catalog, pl_stored_attrs(catalog),
						g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
						.compression = writer->options.compression };
	writer->markings = g_new0(struct marking, catalog->events->len);
	for (u32 i = 0; i < catalog->events->len; i++) {
		u64 has = description->attrs[i].sample_type;

		if (description->attrs[i].type != PERF_TYPE_TRACEPOINT || !(has & PERF_SAMPLE_RAW))
			continue;
		writer->markings[i].id = description->attrs[i].config;
		if (!(has & LISTS_BEFORE_RAW))
			writer->markings[i].raw_offset =
				(1 + __builtin_popcountll(has & PL_SAMPLE_WORDS)) * sizeof(u64) + sizeof(u32);
	}
	writer->injector = catalog->host.is_live ? pl_build_id_injector_new(writer->notes) : NULL;
	writer->jit_keeper = catalog->host.is_live ? pl_jit_keeper_new(writer->notes) : NULL;
	writer->tasks = switches(&writer->options) ? pl_tasks_new(catalog) : NULL;
	return start_file(writer, error);
}

void pl_writer_set_statistics(struct pl_writer *writer, const GArray *statistics)
{
	writer->statistics = statistics;
}

static bool store_statistics(struct pl_writer *writer, GError **error)
{
	g_autoptr(GArray) own = g_array_new(false, false, sizeof(struct pl_statistic));
	struct pl_buffer *stored = &writer->stored_statistics;
	g_auto(pl_buffer) current = {};

	pl_statistics_add(own, (struct pl_statistic){ PL_STATISTIC_UNSAVED_ROWS, .count = writer->unsaved_rows });
	if (writer->statistics)
		pl_statistics_put(&current, writer->statistics);
	pl_statistics_put(&current, own);
	if (current.length == stored->length &&
	    (!current.length || !memcmp(current.data, stored->data, current.length)))
		return true;
	stored->length = 0;
	pl_put(stored, current.data, current.length);
	return pl_file_writer_put_statistics(writer->output, stored, error);
}

/* One that has been moved away is no longer this run's to remove. */
static void remove_oldest(struct pl_writer *writer)
{
	g_autofree char *path = g_queue_pop_head(&writer->finished);

	pl_outfile_remove_beside(writer->output->file, path);
}

static void gather_jit_maps(struct pl_writer *writer)
{
	struct pl_buffer *maps = &writer->description.jit_maps;
	u64 max_size = writer->options.max_size;

	maps->length = 0;
	if (writer->jit_keeper)
		pl_jit_keeper_put(writer->jit_keeper, maps);
	else
		pl_jit_maps_put(maps, writer->description.catalog->jit_maps);
	if (maps->length && max_size && pl_writer_size(writer) + maps->length > max_size + CLOSING_ROOM) {
		pl_note(writer->notes, "the perf maps of JIT compilers were left out, to keep to --max-size");
		maps->length = 0;
	}
}

static bool finish_file(struct pl_writer *writer, GError **error)
{
	g_hash_table_foreach(writer->description.catalog->build_ids, list_build_id, writer->description.build_ids);
	gather_jit_maps(writer);
	if (!store_statistics(writer, error) || !pl_file_writer_finish(writer->output, error))
		return false;
	if (writer->options.max_files)
		g_queue_push_tail(&writer->finished, g_strdup(writer->output->file->path));
	if (writer->finished.length > writer->options.max_files)
		remove_oldest(writer);
	return true;
}

bool pl_writer_switch(struct pl_writer *writer, GError **error)
{
	if (!writer->tasks || writer->is_full)
		return true;
	if (!finish_file(writer, error))
		return false;
	pl_say(writer->notes, "finished %s", writer->output->file->path);

	struct pl_file_writer *next = open_file(writer, error);

	if (!next)
		return false;
	writer->earlier_size += pl_file_writer_size(writer->output);
	pl_file_writer_free(writer->output);
	writer->output = next;
	return start_file(writer, error);
}

static bool switch_if_late(struct pl_writer *writer, GError **error)
{
	if (!writer->options.switch_nanoseconds || g_get_monotonic_time() < writer->switch_time)
		return true;
	return pl_writer_switch(writer, error);
}

static size_t find_raw(const struct pl_catalog *catalog, const struct perf_event_header *record)
{
	struct pl_item item;

	return pl_record_decode(catalog, record, &item, NULL) ? item.sample.raw - (const u8 *)record : record->size;
}

static bool write_event(struct pl_writer *writer, const struct pl_event *event, const struct perf_event_header *record,
			GError **error)
{
	if (G_UNLIKELY(pl_file_writer_size(writer->output) >= writer->switch_position) &&
	    !pl_writer_switch(writer, error))
		return false;

	struct pl_buffer *out = writer->output->records;
	struct marking marking = writer->markings[event->index];
	char *copy = memcpy(pl_buffer_reserve(out, record->size), record, record->size);

	out->length += record->size;
	writer->summary.events++;
	if (marking.id) {
		size_t raw = marking.raw_offset ?: find_raw(writer->description.catalog, record);

		if (raw + PL_COMMON_FIELDS_SIZE <= record->size)
			memcpy(copy + raw, &marking.id, sizeof(marking.id));
	}
	if (!pl_file_writer_round_is_due(writer->output))
		return true;
	if (!pl_file_writer_end_round(writer->output, error))
		return false;
	return switch_if_late(writer, error);
}

static bool is_past_closing_room(const struct pl_writer *writer)
{
	return writer->is_full && pl_writer_size(writer) >= writer->options.max_size + CLOSING_ROOM;
}

static bool write_other(struct pl_writer *writer, const struct perf_event_header *record, GError **error)
{
	struct pl_item item;

	if (!pl_record_decode(writer->description.catalog, record, &item, error))
		return false;
	if (is_past_closing_room(writer) && item.kind != PL_ITEM_LOST && item.kind != PL_ITEM_FILTERED) {
		writer->unsaved_rows += item.kind == PL_ITEM_SAMPLE && !pl_item_defines_stack(&item);
		return true;
	}
	if (writer->tasks && pl_item_is_definition(&item))
		pl_tasks_keep_stack(writer->tasks, &item);
	if (item.kind == PL_ITEM_SAMPLE || item.kind == PL_ITEM_FRAME)
		return append(writer, record, true, error);
	if (writer->injector)
		pl_build_id_inject(writer->injector, &item);
	if (writer->jit_keeper)
		pl_jit_keeper_see(writer->jit_keeper, &item);
	list_mapping(writer, &item);
	if (writer->tasks)
		pl_tasks_update(writer->tasks, &item);
	pl_summary_count(&writer->summary, &item);
	return append(writer, item.record, item.kind == PL_ITEM_FILTERED, error);
}

bool pl_writer_write(struct pl_writer *writer, const struct perf_event_header *record, GError **error)
{
	const struct pl_catalog *catalog = writer->description.catalog;
	const struct pl_event *event = record->type == PERF_RECORD_SAMPLE ? pl_record_event(catalog, record) : NULL;

	writer->is_full |= writer->options.max_size && pl_writer_size(writer) >= writer->options.max_size;
	if (!event || event->role == PL_ROLE_MAP)
		return write_other(writer, record, error);
	if (G_LIKELY(!writer->is_full))
		return write_event(writer, event, record, error);
	writer->overflow.count++;
	writer->summary.lost++;
	return pl_record_decode(catalog, record, &writer->overflow, error);
}

bool pl_writer_flush(struct pl_writer *writer, GError **error)
{
	if (!store_statistics(writer, error) || !pl_file_writer_end_round(writer->output, error))
		return false;
	if (!pl_buffer_flush(&writer->output->file->out, error))
		return false;
	return switch_if_late(writer, error);
}

bool pl_writer_finish(struct pl_writer *writer, GError **error)
{
	g_auto(pl_buffer) loss = {};

	if (writer->overflow.count) {
		writer->overflow.kind = PL_ITEM_LOST;
		pl_record_synthesize(&loss, &writer->overflow);
		pl_put(writer->output->records, loss.data, loss.length);
	}
	if (writer->unsaved_rows) {
		const struct pl_statistic unsaved = { PL_STATISTIC_UNSAVED_ROWS, .count = writer->unsaved_rows };
		g_autofree char *text = pl_statistic_text(&unsaved);

		pl_note(writer->notes, "%s", text);
	}
	return finish_file(writer, error);
}

bool pl_writer_is_full(const struct pl_writer *writer)
{
	return writer->is_full;
}

const struct pl_summary *pl_writer_summary(const struct pl_writer *writer)
{
	return &writer->summary;
}

u64 pl_writer_size(const struct pl_writer *writer)
{
	return writer->earlier_size + pl_file_writer_size(writer->output);
}
