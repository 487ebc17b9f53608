#include "perfdata/header_read.h"

#include <errno.h>
#include <unistd.h>

#include "model/record.h"
#include "perfdata/features.h"
#include "perfdata/stored_catalog.h"
#include "perfdata/swap.h"
#include "perfdata/tracing_data.h"
#include "spec/event.h"
#include "spec/event_names.h"
#include "perfdata/jit_maps.h"

#define FIRST_MAGIC UINT64_C(0x454c494646524550) /* "PERFFILE", before Linux 3.4 */
#define MAX_ATTR_SIZE 4096
#define FEATURE_BITS 256

static const char *kind_of_file(const char *start, size_t size)
{
	static const char *const kinds[][2] = {
		{ "\x1f\x8b", "compressed with gzip; unpack it first" },
		{ "\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first" },
		{ "\3757zXZ", "compressed with xz; unpack it first" },
		{ "BZh", "compressed with bzip2; unpack it first" },
		{ "PK\3\4", "a zip archive; unpack it first" },
		{ "\177ELF", "an ELF program or object" },
		{ "\x17\x08\x44tracing", "a trace.dat, which trace-cmd reads" },
		{ "\xc1\x1f\xfc\xc1", "a stream of a CTF trace" },
	};
	const char *end;

	if (!size)
		return "empty";
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (size >= strlen(kinds[i][0]) && !memcmp(start, kinds[i][0], strlen(kinds[i][0])))
			return kinds[i][1];
	/* The last character may be cut. */
	g_utf8_validate_len(start, size, &end);
	return end > start && end + 3 >= start + size ? "text" : "data of some other kind";
}

static bool fail_cut(const struct pl_header_reader *reader, u64 size, GError **error)
{
	return pl_fail(error, PL_ERROR_DATA, "%s is cut short at offset %" PRIu64 ", in its header: it holds no events",
		       reader->name, size);
}

static bool fail_damaged(const struct pl_header_reader *reader, u64 offset, const char *problem, GError **error)
{
	return pl_fail(error, PL_ERROR_DATA, "%s is damaged at offset %" PRIu64 ": %s", reader->name, offset, problem);
}

/* The bitmap is of the writer's longs. The host name is always there, and that tells their size. */
static void fix_bitmap(u64 *words, size_t count)
{
	for (size_t i = count; !(words[0] & 1 << PL_FEATURE_HOSTNAME) && i--;)
		words[i] = words[i] << 32 | words[i] >> 32;
}

bool pl_header_read_start(struct pl_header_reader *reader, GError **error)
{
	struct pl_read_buffer *input = reader->input;
	struct pl_file_header *header = &reader->header;

	pl_read_buffer_peek(input, PL_PIPE_HEADER_SIZE);
	if (input->errnum)
		return pl_fail_errno(error, input->errnum, "cannot read %s", reader->name);

	struct pl_cursor cursor = pl_cursor_over(input->data, pl_read_buffer_held(input));

	header->magic = pl_take_u64(&cursor);
	reader->swapped = cursor.swapped = header->magic == GUINT64_SWAP_LE_BE(PL_PERF_MAGIC);
	if (header->magic != PL_PERF_MAGIC && header->magic != FIRST_MAGIC && !reader->swapped)
		return pl_fail(error, PL_ERROR_DATA, "%s is not a perf.data file: it is %s", reader->name,
			       kind_of_file((const char *)input->data, MIN(pl_read_buffer_held(input), 512)));
	header->size = pl_take_u64(&cursor);
	if (header->magic == FIRST_MAGIC && header->size > UINT32_MAX) {
		reader->swapped = true;
		header->size = GUINT64_SWAP_LE_BE(header->size);
	}
	reader->is_pipe_mode = header->size == PL_PIPE_HEADER_SIZE;
	if (!cursor.overrun && !reader->is_pipe_mode && header->size < offsetof(struct pl_file_header, features))
		return fail_damaged(reader, sizeof(u64), "the header has an impossible size", error);

	size_t size = MIN(header->size, sizeof(*header));
	const void *bytes = cursor.overrun ? NULL : pl_read_buffer_peek(input, size);

	if (!bytes)
		return fail_cut(reader, pl_read_buffer_held(input), error);
	cursor = pl_cursor_over(bytes, size);
	cursor.swapped = reader->swapped;
	for (size_t at = 0; at < sizeof(*header); at += sizeof(u64))
		memcpy((char *)header + at, &(u64){ pl_take_u64(&cursor) }, sizeof(u64));
	if (reader->swapped)
		fix_bitmap(header->features, G_N_ELEMENTS(header->features));
	return true;
}

static bool fits(struct pl_file_section section, u64 file_size)
{
	return section.offset <= file_size && section.size <= file_size - section.offset;
}

/* Reads a @section that fits in the file into *@memory, which the caller frees. */
static bool read_section(const struct pl_header_reader *reader, struct pl_file_section section, void **memory,
			 struct pl_cursor *cursor, GError **error)
{
	if (section.size > PL_MAX_DESCRIPTION_SIZE)
		return pl_fail(error, PL_ERROR_DATA,
			       "%s has a description at offset %" PRIu64 " past the limit of %d MiB", reader->name,
			       section.offset, PL_MAX_DESCRIPTION_SIZE >> 20);
	*memory = g_malloc(section.size);
	*cursor = pl_cursor_over(*memory, section.size);
	cursor->swapped = reader->swapped;
	errno = EIO;
	if (pread(reader->input->fd, *memory, section.size, section.offset) != (ssize_t)section.size)
		return pl_fail_errno(error, errno, "cannot read %s", reader->name);
	return true;
}

static struct pl_file_section take_section(struct pl_cursor *cursor)
{
	u64 offset = pl_take_u64(cursor);

	return (struct pl_file_section){ offset, pl_take_u64(cursor) };
}

bool pl_header_read_attrs(struct pl_header_reader *reader, u64 file_size, GError **error)
{
	const struct pl_file_header *header = &reader->header;
	u64 attr_size = header->attr_size - sizeof(struct pl_file_section);
	u64 id_bytes = 0;
	g_autofree void *memory = NULL;
	struct pl_cursor cursor, ids;

	if (attr_size < PERF_ATTR_SIZE_VER0 || attr_size > MAX_ATTR_SIZE || header->attrs.size % header->attr_size)
		return fail_damaged(reader, PL_PIPE_HEADER_SIZE, "the events' descriptions have an impossible size",
				    error);
	if (!fits(header->attrs, file_size))
		return fail_cut(reader, file_size, error);
	if (!read_section(reader, header->attrs, &memory, &cursor, error))
		return false;
	while (pl_cursor_left(&cursor)) {
		g_autofree void *id_memory = NULL;
		u64 offset = header->attrs.offset + header->attrs.size - pl_cursor_left(&cursor);
		struct perf_event_attr attr;

		pl_take_attr(&cursor, attr_size, &attr);

		struct pl_file_section section = take_section(&cursor);

		id_bytes += section.size;
		if (!fits(section, file_size) || id_bytes > file_size)
			return fail_damaged(reader, offset, "an event's ids are outside the file", error);
		if (!read_section(reader, section, &id_memory, &ids, error) ||
		    !pl_catalog_add_stored(reader->catalog, NULL, &attr, &ids, section.size / sizeof(u64), error))
			return false;
	}
	return true;
}

static void set_name(const struct pl_event *event, const char *name)
{
	if (!event || !name[0])
		return;
	g_free(event->name);
	((struct pl_event *)event)->name = g_strdup(name);
}

static void take_names(struct pl_cursor *body, struct pl_catalog *catalog)
{
	u32 count = pl_take_u32(body), attr_size = pl_take_u32(body);

	for (u32 i = 0; i < count && !body->overrun; i++) {
		pl_take(body, attr_size);

		u32 id_count = pl_take_u32(body);
		g_autofree char *name = pl_feature_take_string(body);
		struct pl_cursor ids = pl_take_part(body, id_count * sizeof(u64));

		if (id_count)
			set_name(pl_catalog_find_id(catalog, pl_take_u64(&ids)), name);
		else if (i < catalog->events->len)
			set_name(pl_catalog_event(catalog, i), name);
	}
}

static bool take_feature(struct pl_header_reader *reader, u64 feature, struct pl_cursor *body, GError **error)
{
	if (feature == PL_FEATURE_TRACING_DATA)
		return pl_tracing_data_take(body, reader->catalog, error);
	if (feature == PL_FEATURE_BUILD_ID)
		pl_build_ids_take(body, reader->catalog->build_ids);
	else if (feature == PL_FEATURE_JIT_MAPS)
		pl_jit_maps_take(body, reader->catalog->jit_maps);
	else if (feature == PL_FEATURE_EVENT_DESC)
		take_names(body, reader->catalog);
	else
		pl_feature_take(body, feature, &reader->catalog->host);
	if (body->overrun)
		return pl_fail(error, PL_ERROR_DATA, "feature %" PRIu64 " is too short for what it holds", feature);
	return true;
}

static bool read_feature(struct pl_header_reader *reader, u32 feature, struct pl_file_section section, bool is_ours,
			 GError **error)
{
	g_autofree void *memory = NULL;
	g_autoptr(GError) problem = NULL;
	bool is_wanted = is_ours || feature <= PL_FEATURE_EVENT_DESC || feature == PL_FEATURE_CLOCK_DATA;
	struct pl_cursor body;

	/* Our catalog has said all the rest. */
	if (is_ours && feature != PL_FEATURE_JIT_MAPS)
		return true;
	reader->has_data_files |= feature == PL_FEATURE_DIR_FORMAT;
	reader->unknown_features += feature > PL_FEATURE_LAST_KNOWN && !is_wanted;
	if (!section.size || !is_wanted)
		return true;
	if (!read_section(reader, section, &memory, &body, error))
		return false;
	if (!take_feature(reader, feature, &body, &problem))
		return fail_damaged(reader, section.offset, problem->message, error);
	return true;
}

bool pl_header_read_features(struct pl_header_reader *reader, u64 file_size, bool is_ours, GError **error)
{
	const struct pl_file_header *header = &reader->header;
	struct pl_file_section table = { header->data.offset + header->data.size, 0 };
	g_autofree void *memory = NULL;
	struct pl_cursor cursor;
	bool is_sound = true;

	for (size_t i = 0; i < G_N_ELEMENTS(header->features); i++)
		table.size += __builtin_popcountll(header->features[i]) * sizeof(table);
	reader->is_cut = !header->data.size || !fits(header->data, file_size) || !fits(table, file_size);
	if (reader->is_cut)
		return true;
	if (!read_section(reader, table, &memory, &cursor, error))
		return false;
	for (u32 feature = 0; feature < FEATURE_BITS; feature++) {
		if (!(header->features[feature / 64] >> feature % 64 & 1))
			continue;

		struct pl_file_section section = take_section(&cursor);

		if (!fits(section, file_size))
			reader->is_cut = true;
		else if (!read_feature(reader, feature, section, is_ours, is_sound ? error : NULL))
			is_sound = false;
	}
	return is_sound;
}

static bool take_attr_record(struct pl_header_reader *reader, struct pl_cursor *body, GError **error)
{
	struct pl_cursor ahead = *body;
	struct perf_event_attr attr;

	pl_take_u32(&ahead);
	pl_take_attr(body, pl_take_u32(&ahead) ?: PERF_ATTR_SIZE_VER0, &attr);
	if (body->overrun)
		return pl_fail(error, PL_ERROR_DATA, "an event's description is shorter than it says");
	return pl_catalog_add_stored(reader->catalog, NULL, &attr, body, pl_cursor_left(body) / sizeof(u64), error);
}

bool pl_header_take_record(struct pl_header_reader *reader, u32 type, struct pl_cursor *body, GError **error)
{
	if (type == PL_RECORD_ATTR)
		return take_attr_record(reader, body, error);

	u64 kind = pl_take_u64(body);

	/* A feature without a body marks the end of them. */
	if (type == PL_RECORD_FEATURE && pl_cursor_left(body)) {
		reader->unknown_features += kind > PL_FEATURE_LAST_KNOWN;
		if (kind > PL_FEATURE_LAST_KNOWN)
			return true;
		return take_feature(reader, kind, body, error);
	}
	if (type == PL_RECORD_EVENT_UPDATE && kind == PL_EVENT_UPDATE_NAME) {
		const struct pl_event *event = pl_catalog_find_id(reader->catalog, pl_take_u64(body));

		set_name(event, pl_take_string(body));
	}
	return true;
}

static char *usual_name(const struct perf_event_attr *attr, char **names)
{
	u64 config;
	u32 type;

	for (; *names && attr->type < PERF_TYPE_RAW && attr->type != PERF_TYPE_TRACEPOINT; names++)
		if (pl_generic_event_find(*names, &type, &config) && type == attr->type && config == attr->config)
			return g_strdup(*names);
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return g_strdup_printf("tracepoint:%llu", attr->config);
	if (attr->type == PERF_TYPE_RAW)
		return g_strdup_printf("r%llx", attr->config);
	return g_strdup_printf("%u/config=0x%llx/", attr->type, attr->config);
}

bool pl_header_finish(struct pl_header_reader *reader, GError **error)
{
	const struct pl_catalog *catalog = reader->catalog;
	g_auto(GStrv) names = pl_generic_event_names();

	if (!catalog->events->len)
		return pl_fail(error, PL_ERROR_DATA, "%s describes no events: it was cut or damaged at offset %" PRIu64,
			       reader->name, reader->input->offset);

	int position = pl_id_position(&pl_catalog_event(catalog, 0)->attr, true);

	for (u32 i = 0; i < catalog->events->len; i++) {
		struct pl_event *event = pl_catalog_event(catalog, i);

		if (i && (position < 0 || pl_id_position(&event->attr, true) != position))
			return pl_fail(error, PL_ERROR_DATA,
				       "%s has several events, and no ids to tell their samples apart", reader->name);
		if (!event->name)
			event->name = usual_name(&event->attr, names);
	}
	return true;
}
