#include "perfdata/reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/outfile.h"
#include "model/record.h"
#include "perfdata/deferred.h"
#include "perfdata/extension.h"
#include "perfdata/features.h"
#include "perfdata/header_read.h"
#include "perfdata/losses.h"
#include "perfdata/order.h"
#include "perfdata/scanner.h"
#include "perfdata/stored_catalog.h"
#include "perfdata/stored_statistics.h"
#include "perfdata/swap.h"
#include "perfdata/tracing_data.h"
#include "stream/statistics.h"

#define INPUT_CAPACITY (256 * 1024)
#define LAST_KERNEL_RECORD PL_RECORD_CALLCHAIN_DEFERRED

struct reader {
	struct pl_source source;
	char *name;
	struct pl_notes *notes;
	GArray *fds;   /* the input, and then any data files that have been opened */
	int directory; /* where those are; -1 for a plain file */
	struct pl_scanner scanner;
	struct pl_header_reader head;
	struct pl_extension_reader extensions;
	struct pl_losses losses;
	GArray *statistics;
	GStringChunk *statistic_texts;
	struct pl_order *order; /* NULL for a recording of ours, which is in order */
	struct pl_streak streak;
	struct perf_event_header *first; /* read while looking for the end of the head */
	bool is_open;			 /* the catalog is complete */
	bool is_ours;
	bool has_end_mark;
	bool has_ended;
	GError *failure; /* reported after the last record that can be given */
	u64 unknown_records;
	u64 orphans;
};

/* Returns the record that the extension held, if it held one. */
static struct perf_event_header *take_extension(struct reader *reader, const struct perf_event_header *record,
						GError **error)
{
	struct pl_buffer *contents = &reader->extensions.contents;
	enum pl_extension_kind kind = pl_extension_take(&reader->extensions, record, error);
	struct perf_event_header *inner = (struct perf_event_header *)contents->data;

	if (kind == PL_EXTENSION_CATALOG && !reader->is_open) {
		struct pl_cursor cursor = pl_cursor_over(contents->data, contents->length);
		struct pl_catalog *catalog = pl_catalog_take(&cursor, error);

		if (!catalog)
			return NULL;
		pl_catalog_free(reader->source.catalog);
		reader->source.catalog = reader->head.catalog = catalog;
		reader->is_ours = true;
	} else if (kind == PL_EXTENSION_RECORD && reader->is_ours) {
		if (contents->length >= sizeof(*inner) && inner->size == contents->length &&
		    inner->size % sizeof(u64) == 0)
			return inner;
		pl_fail(error, PL_ERROR_DATA, "a record has an impossible size");
	} else if (kind == PL_EXTENSION_STATISTICS) {
		struct pl_cursor cursor = pl_cursor_over(contents->data, contents->length);

		if (!pl_statistics_take(&cursor, reader->statistics, reader->statistic_texts))
			pl_fail(error, PL_ERROR_DATA, "the statistics are cut short");
	} else if (kind == PL_EXTENSION_END) {
		reader->has_end_mark = reader->is_ours;
	} else if (kind) {
		reader->unknown_records++;
	}
	return NULL;
}

static void take_tracing_data(struct reader *reader, u32 size, GError **error)
{
	if (size > PL_MAX_DESCRIPTION_SIZE) {
		pl_fail(error, PL_ERROR_DATA, "the tracepoint formats pass the limit of %d MiB",
			PL_MAX_DESCRIPTION_SIZE >> 20);
		return;
	}

	const void *bytes = size ? pl_scanner_take_tail(&reader->scanner, size) : NULL;
	struct pl_cursor cursor = pl_cursor_over(bytes, bytes ? size : 0);

	if (bytes && !reader->is_open)
		pl_tracing_data_take(&cursor, reader->source.catalog, error);
}

static struct perf_event_header *take_user_record(struct reader *reader, const struct perf_event_header *record,
						  GError **error)
{
	struct pl_cursor body = pl_cursor_over(record + 1, record->size - sizeof(*record));

	body.swapped = reader->scanner.swapped;
	switch (record->type) {
	case PL_RECORD_EVENT_TYPE:
		return take_extension(reader, record, error);
	case PL_RECORD_TRACING_DATA:
		take_tracing_data(reader, pl_take_u32(&body), error);
		break;
	case PL_RECORD_BUILD_ID:
		pl_build_id_take(&body, record->misc, reader->source.catalog->build_ids);
		break;
	case PL_RECORD_FINISHED_ROUND:
		if (reader->order && !reader->head.has_data_files)
			pl_order_end_round(reader->order, false);
		break;
	case PL_RECORD_AUXTRACE:
		pl_note(reader->notes, "%s holds a processor trace, which only perf decodes; it is left out",
			reader->name);
		pl_scanner_skip_tail(&reader->scanner, pl_take_u64(&body));
		break;
	default:
		if (record->type < PL_RECORD_ATTR || record->type > PL_RECORD_LAST_KNOWN)
			reader->unknown_records++;
		else if (!reader->is_open)
			pl_header_take_record(&reader->head, record->type, &body, error);
		else if (record->type == PL_RECORD_ATTR)
			pl_fail(error, PL_ERROR_DATA, "an event is described after the first samples");
	}
	return NULL;
}

/* perf record --threads leaves a file for each of its threads. */
static bool open_next_data_file(struct reader *reader)
{
	g_autofree char *name = g_strdup_printf("data.%u", reader->fds->len - 1);
	int fd = openat(reader->directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0) {
		if (errno != ENOENT && !reader->failure)
			pl_fail_errno(&reader->failure, errno, "cannot read %s/%s", reader->name, name);
		return false;
	}
	g_array_append_val(reader->fds, fd);
	reader->source.cut |= reader->scanner.is_cut;
	pl_scanner_clear(&reader->scanner);
	reader->scanner = (struct pl_scanner){ reader->name,
					       { fd, .limit = UINT64_MAX, .capacity = INPUT_CAPACITY },
					       .swapped = reader->head.swapped };
	return true;
}

/* One step through the file. With PL_NEXT_RECORD, @record is a kernel record, or NULL after any other. */
static inline enum pl_next scan(struct reader *reader, struct perf_event_header **record, GError **error)
{
	enum pl_next next = reader->has_end_mark ? PL_NEXT_END : pl_scanner_next(&reader->scanner, record, error);

	if (G_LIKELY(next != PL_NEXT_RECORD || ((*record)->type && (*record)->type <= LAST_KERNEL_RECORD)))
		return next;

	g_autoptr(GError) problem = NULL;

	*record = take_user_record(reader, *record, &problem);
	if (!problem)
		return PL_NEXT_RECORD;
	if (problem->code != PL_ERROR_UNSUPPORTED)
		return pl_scanner_fail(&reader->scanner, error, problem->message);
	g_propagate_prefixed_error(error, g_steal_pointer(&problem), "%s ", reader->name);
	return PL_NEXT_ERROR;
}

static void end(struct reader *reader, GError *failure)
{
	const struct pl_read_buffer *input = &reader->scanner.input;

	reader->has_ended = true;
	if (!failure && reader->scanner.is_cut && input->limit != UINT64_MAX && reader->fds->len == 1)
		pl_scanner_fail(&reader->scanner, &failure, "a record runs past the end of the data");
	reader->source.cut |=
		reader->head.is_cut || reader->scanner.is_cut || (reader->is_ours && !reader->has_end_mark);
	if (reader->failure)
		g_clear_error(&failure);
	else
		reader->failure = failure;
	if (reader->order)
		pl_order_end_round(reader->order, true);
}

static void note_count(const struct reader *reader, u64 count, const char *what)
{
	if (count)
		pl_note(reader->notes, "%s: %s: %" PRIu64, reader->name, what, count);
}

static enum pl_next finish(struct reader *reader, const struct perf_event_header **record, GError **error)
{
	*record = reader->order
			  ? pl_losses_rest(&reader->losses, reader->source.catalog, pl_order_newest(reader->order))
			  : NULL;
	if (*record)
		return PL_NEXT_RECORD;
	note_count(reader, reader->unknown_records, "skipped records of unknown types");
	note_count(reader, reader->head.unknown_features, "skipped unknown header features");
	note_count(reader, reader->orphans, "skipped samples of events that it does not describe");
	note_count(reader, reader->order ? pl_order_late_count(reader->order) : 0, "records out of time order");
	if (reader->failure) {
		g_propagate_error(error, g_error_copy(reader->failure));
		return PL_NEXT_ERROR;
	}
	if (reader->source.cut)
		pl_note(reader->notes,
			"%s was cut short; every whole record, up to offset %" PRIu64 ", was read\n"
			"'probelet repair' turns a cut file into one that perf opens",
			reader->name, reader->scanner.offset);
	return PL_NEXT_END;
}

/* Returns whether @record is to be given at once. As in perf, that is so for one without a time. */
static inline bool queue(struct reader *reader, struct perf_event_header *record)
{
	const struct pl_catalog *catalog = reader->source.catalog;
	struct pl_scanner *scanner = &reader->scanner;
	GError *failure = NULL;

	if (G_UNLIKELY(scanner->swapped))
		pl_swap_record(catalog, record);
	if ((record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES) &&
	    pl_losses_take(&reader->losses, catalog, record))
		return false;

	u64 time = pl_record_time(catalog, record);

	if (G_UNLIKELY(!time || time == UINT64_MAX)) {
		bool is_orphan = record->type == PERF_RECORD_SAMPLE && !pl_record_event(catalog, record);

		reader->orphans += is_orphan;
		return !is_orphan;
	}

	const struct pl_origin origin = {
		.fd = scanner->is_verbatim ? scanner->input.fd : -1,
		.offset = scanner->offset,
		.rest = scanner->swapped ? NULL : scanner->last_buffer,
	};

	if (!pl_order_add(reader->order, record, time, origin, &failure))
		end(reader, failure);
	return false;
}

G_GNUC_NO_INLINE static enum pl_next find_next(struct reader *reader, const struct perf_event_header **result,
					       GError **error)
{
	struct pl_source *source = &reader->source;

	reader->streak.buffer = NULL;
	for (;;) {
		struct perf_event_header *record = g_steal_pointer(&reader->first);
		GError *failure = NULL;
		enum pl_next next;

		if (!record && reader->order && pl_order_is_due(reader->order)) {
			next = pl_order_next(reader->order, result, &source->position, &reader->streak, error);
			if (next != PL_NEXT_IDLE)
				return next;
		}
		if (reader->has_ended)
			return finish(reader, result, error);
		next = record ? PL_NEXT_RECORD : scan(reader, &record, &failure);
		source->is_compressed = reader->scanner.unpacker;
		if (next == PL_NEXT_IDLE)
			return next;
		if (next == PL_NEXT_END && reader->head.has_data_files && open_next_data_file(reader))
			continue;
		if (next != PL_NEXT_RECORD) {
			end(reader, failure);
		} else if (record && (!reader->order || queue(reader, record))) {
			source->position = reader->scanner.offset;
			if (!reader->order && reader->scanner.is_verbatim && !reader->scanner.unpacker)
				reader->streak = (struct pl_streak){ .buffer = &reader->scanner.input };
			*result = record;
			return PL_NEXT_RECORD;
		}
	}
}

static enum pl_next next_record(struct pl_source *source, const struct perf_event_header **result, GError **error)
{
	struct reader *reader = pl_container_of(source, struct reader, source);
	struct pl_read_buffer *streak = reader->streak.buffer;
	const struct perf_event_header *sample = streak ? pl_read_buffer_held_sample(streak) : NULL;

	if (G_UNLIKELY(!sample))
		return find_next(reader, result, error);
	source->position = reader->streak.run ? pl_run_position(reader->streak.run, sample) : streak->offset;
	*result = pl_read_buffer_take(streak, sample->size);
	return PL_NEXT_RECORD;
}

static void close_fd(void *fd)
{
	pl_close(fd);
}

static void free_reader(struct pl_source *source)
{
	struct reader *reader = pl_container_of(source, struct reader, source);

	pl_order_free(reader->order);
	pl_scanner_clear(&reader->scanner);
	pl_buffer_clear(&reader->extensions.contents);
	pl_buffer_clear(&reader->losses.rest);
	pl_catalog_free(source->catalog);
	g_array_unref(reader->statistics);
	g_string_chunk_free(reader->statistic_texts);
	g_array_unref(reader->fds);
	pl_close(&reader->directory);
	g_clear_error(&reader->failure);
	g_free(reader->name);
	g_free(reader);
}

/* File mode has its descriptions at the end, so one that comes through a pipe is read from a copy. */
static bool copy_input(struct reader *reader, GError **error)
{
	struct pl_read_buffer *input = &reader->scanner.input;
	int fd = pl_open_scratch_file(error);
	g_auto(pl_buffer) copy = {};

	if (fd < 0)
		return false;
	pl_buffer_init_fd(&copy, fd, "a temporary file (TMPDIR can name another folder)");
	while (!copy.errnum && pl_read_buffer_peek(input, 1)) {
		size_t size = pl_read_buffer_held(input);

		pl_put(&copy, pl_read_buffer_take(input, size), size);
	}
	pl_close(&g_array_index(reader->fds, int, 0));
	g_array_index(reader->fds, int, 0) = input->fd = fd;
	input->is_pipe = false;
	reader->source.size = pl_buffer_position(&copy);
	if (!pl_buffer_flush(&copy, error))
		return false;
	if (input->errnum)
		return pl_fail_errno(error, input->errnum, "cannot read %s", reader->name);
	return true;
}

static bool go_to_data(struct reader *reader, GError **error)
{
	struct pl_read_buffer *input = &reader->scanner.input;
	struct pl_file_section data = reader->head.header.data;

	reader->scanner.swapped = reader->head.swapped;
	if (reader->head.is_pipe_mode)
		return pl_read_buffer_skip(input, PL_PIPE_HEADER_SIZE);
	if ((input->is_pipe && !copy_input(reader, error)) ||
	    !pl_header_read_attrs(&reader->head, reader->source.size, error))
		return false;
	pl_read_buffer_release(input);
	input->offset = reader->source.data_offset = MIN(data.offset, reader->source.size);
	reader->source.data_size = data.size;
	if (data.size && data.size <= reader->source.size - input->offset)
		input->limit = input->offset + data.size;
	return true;
}

/* Reads up to the end of our catalog, or else to the kernel's first record. */
static bool read_descriptions(struct reader *reader, GError **error)
{
	struct pl_header_reader *head = &reader->head;
	enum pl_next next = PL_NEXT_RECORD;

	if (!pl_header_read_start(head, error) || !go_to_data(reader, error))
		return false;
	while (next != PL_NEXT_END && !reader->first && !reader->is_ours) {
		struct perf_event_header *record = NULL;

		next = scan(reader, &record, error);
		if (next == PL_NEXT_ERROR)
			return false;
		reader->first = next == PL_NEXT_RECORD ? record : NULL;
	}
	if (!head->is_pipe_mode)
		pl_header_read_features(head, reader->source.size, reader->is_ours, &reader->failure);
	if (head->has_data_files && reader->directory < 0)
		return pl_fail(error, PL_ERROR_DATA, "%s is only a part of a recording; name the folder that holds it",
			       reader->name);
	reader->is_open = true;
	reader->order = reader->is_ours ? NULL : pl_order_new(reader->source.catalog);
	return pl_header_finish(head, error);
}

/* An output gets this process's group, which need not be the recording's. */
static u32 export_mode(const struct stat *status)
{
	bool is_public = status->st_mode & S_IROTH;
	bool is_for_group = status->st_mode & S_IRGRP && (is_public || status->st_gid == getegid());

	if (!S_ISREG(status->st_mode))
		return PL_PRIVATE_MODE;
	return PL_PRIVATE_MODE | (is_for_group ? S_IRGRP : 0) | (is_public && is_for_group ? S_IROTH : 0);
}

struct pl_source *pl_perfdata_open_fd(int fd, const char *name, struct pl_notes *notes, GError **error)
{
	struct reader *reader = g_new0(struct reader, 1);
	g_autoptr(pl_source) source = &reader->source;
	struct stat status = {};

	reader->directory = -1;
	if (!fstat(fd, &status) && S_ISDIR(status.st_mode)) {
		reader->directory = fd;
		fd = openat(reader->directory, "data", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	}
	reader->fds = g_array_new(false, false, sizeof(int));
	g_array_set_clear_func(reader->fds, close_fd);
	g_array_append_val(reader->fds, fd);
	reader->name = g_strdup(name);
	reader->notes = notes;
	reader->statistics = g_array_new(false, false, sizeof(struct pl_statistic));
	reader->statistic_texts = g_string_chunk_new(256);
	*source = (struct pl_source){ pl_catalog_new(), next_record, free_reader, .statistics = reader->statistics };
	if (reader->directory >= 0 && (fstat(fd, &status) || !S_ISREG(status.st_mode))) {
		pl_fail(error, PL_ERROR_DATA, "%s is not a perf.data file: it is a folder", name);
		return NULL;
	}
	source->size = S_ISREG(status.st_mode) ? status.st_size : 0;
	source->modified = status.st_mtime;
	source->export_mode = export_mode(&status);
	reader->scanner.name = reader->name;
	reader->scanner.input =
		(struct pl_read_buffer){ fd, !S_ISREG(status.st_mode), .limit = UINT64_MAX, INPUT_CAPACITY };
	reader->head = (struct pl_header_reader){ reader->name, source->catalog, .input = &reader->scanner.input };
	if (!read_descriptions(reader, error))
		return NULL;
	return pl_deferred_join(g_steal_pointer(&source), name, notes);
}

struct pl_source *pl_perfdata_open(const char *path, struct pl_notes *notes, GError **error)
{
	bool is_stdin = !strcmp(path, "-");
	const char *name = is_stdin ? "standard input" : path;
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd >= 0)
		return pl_perfdata_open_fd(fd, name, notes, error);
	pl_fail_errno(error, errno, "cannot read %s", name);
	return NULL;
}
