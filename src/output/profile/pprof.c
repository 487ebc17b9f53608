/*
 * A gzipped profile.proto, for pprof. Each event has two columns: its samples, and the sum of their periods. Samples
 * with the same thread and stack are added up, and carry the labels comm, pid and tid. The events of "record
 * --wall" share one pair instead: the wall-clock time, and that of idle pools.
 *
 * Protobuf lets repeated fields interleave, and pprof merges duplicates. So strings, functions and locations are
 * written when they are first met, and the tables are written out and emptied whenever they have grown large.
 */
#include "output/formats.h"

#include <zlib.h>

#include "base/escape.h"
#include "output/protobuf.h"
#include "output/wall/idle.h"
#include "stream/statistics.h"
#include "symbols/build_id.h"

#define TABLE_BUDGET (16 * 1024 * 1024)
#define ENTRY_OVERHEAD 48 /* of the allocator and the hash table */
#define CHUNK (64 * 1024)
#define GZIP_WINDOW (MAX_WBITS + 16)

/* The field numbers of profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT = 2,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3,
	LABEL_KEY = 1,
	LABEL_TEXT = 2,
	LABEL_NUMBER = 3,
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9,
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
};

/* A function is one too, with only its symbol and its source file. */
struct location {
	u64 ip;
	const char *symbol;
	const char *file;
	u64 line;
	u64 id;
};

struct total {
	u64 values[2]; /* of a pair of columns */
	/* The key, from here to the end. */
	u32 depth;
	u32 column;
	s32 pid;
	s32 tid;
	u64 comm; /* a string's number */
	u64 locations[];
};

#define KEY_OFFSET offsetof(struct total, depth)

struct pprof {
	struct pl_sink sink;
	struct pl_stream *stream;
	struct pl_buffer *out;
	z_stream gzip;
	/* A profile not yet compressed, a message in it, a message in that, and a total to look up. */
	struct pl_buffer profile, message, part, key;
	u32 *columns; /* the first of each event's two */
	u32 column_count;
	struct pl_history *history; /* NULL unless there is wall-clock time */
	GHashTable *strings;	    /* text to its number */
	GHashTable *mappings;	    /* a frame's dso to its id */
	GHashTable *functions;	    /* struct location */
	GHashTable *locations;
	GHashTable *totals;
	size_t table_bytes;
	u64 string_count;
	u64 last_id;
	u64 first_time, last_time;
	const struct pl_event *first_event;
	u64 first_period;
};

static guint hash_location(const void *key)
{
	const struct location *location = key;

	return g_int64_hash(&location->ip) ^ g_direct_hash(location->symbol) ^ location->line;
}

static gboolean same_location(const void *a, const void *b)
{
	return !memcmp(a, b, offsetof(struct location, id));
}

static size_t size_of_total(const struct total *total)
{
	return sizeof(*total) + total->depth * sizeof(u64);
}

static guint hash_total(const void *total)
{
	return crc32_z(0, (const u8 *)total + KEY_OFFSET, size_of_total(total) - KEY_OFFSET);
}

static gboolean same_total(const void *a, const void *b)
{
	return size_of_total(a) == size_of_total(b) &&
	       !memcmp((const u8 *)a + KEY_OFFSET, (const u8 *)b + KEY_OFFSET, size_of_total(a) - KEY_OFFSET);
}

static void compress_profile(struct pprof *pprof, int flush)
{
	pprof->gzip.next_in = (u8 *)pprof->profile.data;
	pprof->gzip.avail_in = pprof->profile.length;
	do {
		pprof->gzip.next_out = (u8 *)pl_buffer_reserve(pprof->out, CHUNK);
		pprof->gzip.avail_out = CHUNK;
		deflate(&pprof->gzip, flush);
		pprof->out->length += CHUNK - pprof->gzip.avail_out;
	} while (!pprof->gzip.avail_out);
	pprof->profile.length = 0;
}

static void end_message(struct pprof *pprof, u32 field)
{
	pl_protobuf_move(&pprof->profile, field, &pprof->message);
	if (pprof->profile.length >= CHUNK)
		compress_profile(pprof, Z_NO_FLUSH);
}

static u64 string_number(struct pprof *pprof, const char *text)
{
	void *number;

	if (g_hash_table_lookup_extended(pprof->strings, text, NULL, &number))
		return GPOINTER_TO_SIZE(number);

	g_auto(pl_buffer) harmless = {};

	pl_put_recoverable(&harmless, text, strlen(text));
	pl_protobuf_move(&pprof->profile, PROFILE_STRING, &harmless);
	g_hash_table_insert(pprof->strings, g_strdup(text), GSIZE_TO_POINTER(pprof->string_count));
	pprof->table_bytes += strlen(text) + ENTRY_OVERHEAD;
	return pprof->string_count++;
}

/* One mapping stands for a file in every process. It tells pprof not to look for names by itself. */
static u64 mapping_id(struct pprof *pprof, const struct pl_frame *frame)
{
	const char *dso = frame->dso ?: "[unknown]";
	const struct pl_build_id *build_id =
		frame->build_id ?: g_hash_table_lookup(pprof->stream->catalog->build_ids, dso);
	u64 id = GPOINTER_TO_SIZE(g_hash_table_lookup(pprof->mappings, dso));

	if (id)
		return id;

	g_autofree char *build = build_id ? pl_build_id_text(build_id) : NULL;

	id = ++pprof->last_id;
	g_hash_table_insert(pprof->mappings, (void *)dso, GSIZE_TO_POINTER(id));
	pl_protobuf_number(&pprof->message, MAPPING_ID, id);
	pl_protobuf_number(&pprof->message, MAPPING_LIMIT, UINT64_MAX);
	pl_protobuf_number(&pprof->message, MAPPING_FILE, string_number(pprof, dso));
	pl_protobuf_number(&pprof->message, MAPPING_BUILD_ID, string_number(pprof, build ?: ""));
	pl_protobuf_number(&pprof->message, MAPPING_HAS_FUNCTIONS, true);
	pl_protobuf_number(&pprof->message, MAPPING_HAS_FILES, true);
	pl_protobuf_number(&pprof->message, MAPPING_HAS_LINES, true);
	end_message(pprof, PROFILE_MAPPING);
	return id;
}

static u64 function_id(struct pprof *pprof, const struct pl_frame *frame)
{
	struct location function = { .symbol = frame->symbol, .file = frame->file };
	const struct location *known = g_hash_table_lookup(pprof->functions, &function);

	if (known)
		return known->id;
	function.id = ++pprof->last_id;
	g_hash_table_add(pprof->functions, g_memdup2(&function, sizeof(function)));
	pl_protobuf_number(&pprof->message, FUNCTION_ID, function.id);
	pl_protobuf_number(&pprof->message, FUNCTION_NAME, string_number(pprof, frame->symbol));
	pl_protobuf_number(&pprof->message, FUNCTION_FILE, string_number(pprof, frame->file ?: ""));
	end_message(pprof, PROFILE_FUNCTION);
	return function.id;
}

/* One address: the last of the @count frames, and before it those that are inlined into it. */
static u64 location_id(struct pprof *pprof, const struct pl_frame *frames, size_t count)
{
	const struct pl_frame *frame = &frames[count - 1];
	struct location location = { frame->ip, frame->symbol, frame->dso, frame->line, 0 };
	const struct location *known = g_hash_table_lookup(pprof->locations, &location);

	if (known)
		return known->id;

	u64 mapping = mapping_id(pprof, frame);
	g_autofree u64 *functions = g_new(u64, count);

	for (size_t i = 0; i < count; i++)
		functions[i] = frames[i].symbol ? function_id(pprof, &frames[i]) : 0;
	location.id = ++pprof->last_id;
	g_hash_table_add(pprof->locations, g_memdup2(&location, sizeof(location)));
	pprof->table_bytes += sizeof(location) + ENTRY_OVERHEAD;
	pl_protobuf_number(&pprof->message, LOCATION_ID, location.id);
	pl_protobuf_number(&pprof->message, LOCATION_MAPPING, mapping);
	pl_protobuf_number(&pprof->message, LOCATION_ADDRESS, frame->ip);
	for (size_t i = 0; i < count; i++) {
		if (!functions[i])
			continue;
		pl_protobuf_number(&pprof->part, LINE_FUNCTION, functions[i]);
		pl_protobuf_number(&pprof->part, LINE_NUMBER, frames[i].line);
		pl_protobuf_move(&pprof->message, LOCATION_LINE, &pprof->part);
	}
	end_message(pprof, PROFILE_LOCATION);
	return location.id;
}

static void put_label(struct pprof *pprof, const char *key, u32 field, u64 value)
{
	pl_protobuf_number(&pprof->part, LABEL_KEY, string_number(pprof, key));
	pl_protobuf_number(&pprof->part, field, value);
	pl_protobuf_move(&pprof->message, SAMPLE_LABEL, &pprof->part);
}

static void put_total(void *key, void *unused, void *data)
{
	const struct total *total = key;
	struct pprof *pprof = data;
	u32 column = total->column;

	for (u32 i = 0; i < total->depth; i++)
		pl_put_varint(&pprof->part, total->locations[i]);
	pl_protobuf_move(&pprof->message, SAMPLE_LOCATIONS, &pprof->part);
	pl_put_repeated(&pprof->part, 0, column);
	pl_put_varint(&pprof->part, total->values[0]);
	pl_put_varint(&pprof->part, total->values[1]);
	pl_put_repeated(&pprof->part, 0, pprof->column_count - column - 2);
	pl_protobuf_move(&pprof->message, SAMPLE_VALUES, &pprof->part);
	put_label(pprof, "comm", LABEL_TEXT, total->comm);
	put_label(pprof, "pid", LABEL_NUMBER, total->pid);
	put_label(pprof, "tid", LABEL_NUMBER, total->tid);
	end_message(pprof, PROFILE_SAMPLE);
}

static void put_totals(struct pprof *pprof)
{
	g_hash_table_foreach(pprof->totals, put_total, pprof);
	g_hash_table_remove_all(pprof->totals);
	g_hash_table_remove_all(pprof->locations);
	g_hash_table_remove_all(pprof->strings);
	pprof->table_bytes = 0;
}

/* @origin has the column and the ids. */
static struct total *total_of(struct pprof *pprof, const struct total *origin, const char *comm,
			      const struct pl_frame *frames, size_t depth)
{
	struct total *key = (void *)pl_buffer_reserve(&pprof->key, sizeof(*key) + depth * sizeof(u64));

	*key = *origin;
	key->comm = string_number(pprof, comm);
	for (size_t first = 0, i = 0; i < depth; i++) {
		if (frames[i].kind == PL_FRAME_INLINED)
			continue;
		key->locations[key->depth++] = location_id(pprof, &frames[first], i + 1 - first);
		first = i + 1;
	}

	struct total *total = g_hash_table_lookup(pprof->totals, key);

	if (!total) {
		total = g_memdup2(key, size_of_total(key));
		g_hash_table_add(pprof->totals, total);
		pprof->table_bytes += size_of_total(key) + ENTRY_OVERHEAD;
	}
	return total;
}

static bool pprof_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct pprof *pprof = pl_container_of(sink, struct pprof, sink);
	const struct pl_sample *sample = &item->sample;

	if (pprof->history)
		pl_history_take(pprof->history, item);
	if (!pl_item_is_event(item) || (pprof->history && pl_event_makes_history(sample->event)))
		return true;
	if (pprof->columns[sample->event->index] == UINT32_MAX)
		return pl_fail(error, PL_ERROR_DATA, "the recording has a sample of %s, an event that makes none",
			       sample->event->name);

	size_t depth;
	const struct pl_frame *frames = pl_stacks_of_sample(pprof->stream->stacks, sample, &depth);
	const struct total origin = { .column = pprof->columns[sample->event->index],
				      .pid = sample->pid,
				      .tid = sample->tid };
	struct total *total = total_of(pprof, &origin, item->task->comm, frames, depth);

	total->values[0]++;
	total->values[1] += sample->period ?: 1;
	if (!pprof->first_event) {
		pprof->first_event = sample->event;
		pprof->first_time = sample->time;
	} else if (sample->event->index < pprof->first_event->index) {
		pprof->first_event = sample->event;
	}
	if (sample->event == pprof->first_event)
		pprof->first_period = sample->period ?: 1;
	pprof->first_time = MIN(pprof->first_time, sample->time);
	pprof->last_time = MAX(pprof->last_time, sample->time);
	if (pprof->table_bytes > TABLE_BUDGET)
		put_totals(pprof);
	return pl_buffer_check(pprof->out, error);
}

static bool is_software(const struct pl_event *event, u64 config)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

static const char *unit_of(const struct pl_event *event)
{
	return is_software(event, PERF_COUNT_SW_CPU_CLOCK) || is_software(event, PERF_COUNT_SW_TASK_CLOCK)
		       ? "nanoseconds"
		       : "count";
}

static void put_value_type(struct pprof *pprof, u32 field, const char *name, const char *unit)
{
	pl_protobuf_number(&pprof->message, VALUE_TYPE_NAME, string_number(pprof, name));
	pl_protobuf_number(&pprof->message, VALUE_TYPE_UNIT, string_number(pprof, unit));
	end_message(pprof, field);
}

static void add_wall_time(struct pprof *pprof)
{
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct pl_frame));
	g_auto(pl_tally) tally = { 0 };

	pl_history_finish(pprof->history);
	pl_tally_all(&tally, pprof->history);
	pl_mark_idle_shares(&tally, pprof->history);
	pl_note_uncertain_time(pprof->stream->notes, tally.uncertain);
	for (u32 i = 0; i < tally.shares->len; i++) {
		const struct pl_share *share = tally.shares->pdata[i];
		const struct pl_life *life = share->longest.life;
		const struct total origin = { .column = 0, .pid = life->pid, .tid = life->tid };

		pl_share_frames(pprof->history, share, frames);

		struct total *total = total_of(pprof, &origin, share->comm, (const void *)frames->data, frames->len);

		total->values[share->is_idle] += share->nanoseconds;
		if (pprof->table_bytes > TABLE_BUDGET)
			put_totals(pprof);
	}
}

/* The default sample type, and the time that the profile covers. */
static void describe_wall_time(struct pprof *pprof)
{
	pl_protobuf_number(&pprof->profile, PROFILE_DEFAULT_SAMPLE_TYPE, string_number(pprof, "wall"));
	put_value_type(pprof, PROFILE_PERIOD_TYPE, "wall", "nanoseconds");
	pprof->first_time = UINT64_MAX;
	for (u32 i = 0; i < pprof->history->lives->len; i++) {
		struct pl_life_span part;

		if (!pl_history_select(pprof->history, pprof->history->lives->pdata[i], &part))
			continue;
		pprof->first_time = MIN(pprof->first_time, part.start);
		pprof->last_time = MAX(pprof->last_time, part.end);
	}
	pprof->first_time = MIN(pprof->first_time, pprof->last_time);
}

static bool pprof_finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct pprof *pprof = pl_container_of(sink, struct pprof, sink);
	const struct pl_host *host = &pprof->stream->catalog->host;
	g_autofree char *account = pl_summary_text(summary);
	struct pl_buffer *profile = &pprof->profile;

	if (pprof->history)
		add_wall_time(pprof);
	put_totals(pprof);
	pl_protobuf_number(profile, PROFILE_COMMENT, string_number(pprof, account));
	for (guint i = 0; summary->statistics && i < summary->statistics->len; i++) {
		g_autofree char *text = pl_statistic_text(&g_array_index(summary->statistics, struct pl_statistic, i));

		pl_protobuf_number(profile, PROFILE_COMMENT, string_number(pprof, text));
	}
	if (summary->cut)
		pl_protobuf_number(profile, PROFILE_COMMENT, string_number(pprof, "the recording was cut short"));
	if (pprof->history) {
		describe_wall_time(pprof);
	} else if (pprof->first_event) {
		pl_protobuf_number(profile, PROFILE_DEFAULT_SAMPLE_TYPE,
				   string_number(pprof, pprof->first_event->name));
		put_value_type(pprof, PROFILE_PERIOD_TYPE, pprof->first_event->name, unit_of(pprof->first_event));
		pl_protobuf_number(profile, PROFILE_PERIOD, pprof->first_period);
	}
	if (pprof->history || pprof->first_event) {
		pl_protobuf_number(profile, PROFILE_DURATION, pprof->last_time - pprof->first_time);
		if (host->has_clock)
			pl_protobuf_number(profile, PROFILE_TIME,
					   pprof->first_time + host->wall_time - host->clock_time);
	}
	compress_profile(pprof, Z_FINISH);
	return pl_buffer_flush(pprof->out, error);
}

static void pprof_free(struct pl_sink *sink)
{
	struct pprof *pprof = pl_container_of(sink, struct pprof, sink);

	pl_history_free(pprof->history);
	deflateEnd(&pprof->gzip);
	pl_buffer_clear(&pprof->profile);
	pl_buffer_clear(&pprof->message);
	pl_buffer_clear(&pprof->part);
	pl_buffer_clear(&pprof->key);
	g_hash_table_unref(pprof->strings);
	g_hash_table_unref(pprof->mappings);
	g_hash_table_unref(pprof->functions);
	g_hash_table_unref(pprof->locations);
	g_hash_table_unref(pprof->totals);
	g_free(pprof->columns);
	g_free(pprof);
}

static void add_columns(struct pprof *pprof, const struct pl_event *event)
{
	g_autofree char *samples = g_strconcat(event->name, "_samples", NULL);

	pprof->columns[event->index] = UINT32_MAX;
	if (!pl_event_has_events(event) || (pprof->history && pl_event_makes_history(event)))
		return;
	pprof->columns[event->index] = pprof->column_count;
	put_value_type(pprof, PROFILE_SAMPLE_TYPE, samples, "count");
	put_value_type(pprof, PROFILE_SAMPLE_TYPE, event->name, unit_of(event));
	pprof->column_count += 2;
}

struct pl_sink *pl_pprof_sink_new(struct pl_buffer *out, struct pl_stream *stream)
{
	struct pprof *pprof = g_new(struct pprof, 1);

	*pprof = (struct pprof){
		.sink = { .item = pprof_item, .finish = pprof_finish, .free = pprof_free },
		.stream = stream,
		.out = out,
		.columns = g_new(u32, stream->catalog->events->len),
		.strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.mappings = g_hash_table_new(NULL, NULL),
		.functions = g_hash_table_new_full(hash_location, same_location, g_free, NULL),
		.locations = g_hash_table_new_full(hash_location, same_location, g_free, NULL),
		.totals = g_hash_table_new_full(hash_total, same_total, g_free, NULL),
	};
	if (deflateInit2(&pprof->gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("out of memory"); /* as GLib's allocations do */
	pl_stacks_ask_for(stream->stacks, PL_DETAIL_LINES);
	string_number(pprof, "");
	if (pl_stream_has_wall_time(stream)) {
		pprof->history = pl_history_new(stream, NULL);
		put_value_type(pprof, PROFILE_SAMPLE_TYPE, "wall", "nanoseconds");
		put_value_type(pprof, PROFILE_SAMPLE_TYPE, "idle", "nanoseconds");
		pprof->column_count = 2;
	}
	for (u32 i = 0; i < stream->catalog->events->len; i++)
		add_columns(pprof, pl_catalog_event(stream->catalog, i));
	return &pprof->sink;
}
