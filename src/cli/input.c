#include "cli/input.h"

#include <unistd.h>

#include "base/glob.h"
#include "base/nearest.h"
#include "filter/stream_filter.h"
#include "perfdata/reader.h"
#include "stream/statistics.h"

#define DEFAULT_PATH "perf.data"
#define FRACTION_DIGITS 9

struct pl_selection {
	struct pl_scope scope;
	bool *events; /* each of these two is NULL when it takes everything */
	struct pl_stream_filter *filter;
};

#define FIELD(name) offsetof(struct pl_input, name)

const struct pl_option pl_input_options[] = {
	{ "input", 'i', "FILE", "The recording; - is standard input (default: " DEFAULT_PATH ")", pl_set_text,
	  FIELD(path) },
	{ "time", 0, "START,END", "Only events between these times, in seconds; either may be left out", pl_set_text,
	  FIELD(time) },
	{ "pid", 0, "PID,...", "Only events of these processes", pl_add_text, FIELD(pids) },
	{ "tid", 0, "TID,...", "Only events of these threads", pl_add_text, FIELD(tids) },
	{ "event", 'e', "GLOB,...", "Only events with these names", pl_add_text, FIELD(events) },
	{ "filter", 0, "EXPR", "Only events that pass this filter", pl_add_text, FIELD(filters) },
	{ "lines", 0, NULL, "Add source lines and inlined functions to stacks", pl_set_flag, FIELD(lines) },
	{},
};

/* Digit by digit, because a double does not hold the nanoseconds of a long uptime. */
static bool parse_seconds(char *text, u64 *time)
{
	char *fraction = g_strstrip(text);
	const char *whole = strsep(&fraction, ".");
	size_t digits = fraction ? strlen(fraction) : 0;
	guint64 seconds = 0, nanoseconds = 0;

	if (!whole[0] && !fraction)
		return true;
	if (((whole[0] || !digits) && !g_ascii_string_to_unsigned(whole, 10, 0, 18e9, &seconds, NULL)) ||
	    digits > FRACTION_DIGITS ||
	    (digits && !g_ascii_string_to_unsigned(fraction, 10, 0, 1e9, &nanoseconds, NULL)))
		return false;
	for (; digits < FRACTION_DIGITS; digits++)
		nanoseconds *= 10;
	*time = seconds * 1000000000 + nanoseconds;
	return true;
}

static bool parse_time(const char *text, struct pl_selection *selection, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(text, ",", 0);

	if (g_strv_length(parts) != 2 || !parse_seconds(parts[0], &selection->scope.start) ||
	    !parse_seconds(parts[1], &selection->scope.end))
		return pl_fail(
			error, PL_ERROR_USAGE,
			"--time: '%s' is not START,END in seconds as 'probelet script' shows them, such as 81.25,82",
			text);
	if (selection->scope.start > selection->scope.end)
		return pl_fail(error, PL_ERROR_USAGE, "--time: '%s' ends before it starts", text);
	return true;
}

static bool parse_ids(const GPtrArray *texts, const char *option, GHashTable **ids, GError **error)
{
	for (guint i = 0; texts && i < texts->len; i++) {
		g_auto(GStrv) words = g_strsplit(texts->pdata[i], ",", 0);
		char **word = words;
		guint64 id;

		*ids = *ids ?: g_hash_table_new(NULL, NULL);
		for (; *word && g_ascii_string_to_unsigned(g_strstrip(*word), 10, 0, G_MAXINT32, &id, NULL); word++)
			g_hash_table_add(*ids, GINT_TO_POINTER(id));
		if (*word || word == words)
			return pl_fail(error, PL_ERROR_USAGE, "%s: '%s' is not a list of ids, such as 12,34", option,
				       (char *)texts->pdata[i]);
	}
	return true;
}

/* A name that has brackets or a backslash still selects itself. */
static bool selects(const char *pattern, const char *name)
{
	return !strcmp(pattern, name) || pl_glob_match_string(pattern, name);
}

/* By the whole name, or by what stands on either side of its colon: "cycles" finds "cycles:u". */
static bool mark_events(const struct pl_catalog *catalog, const char *pattern, bool *marks)
{
	bool found = false;

	for (u32 i = 0; i < catalog->events->len; i++) {
		const char *name = pl_catalog_event(catalog, i)->name;
		g_auto(GStrv) parts = g_strsplit(name, ":", 2);
		bool matches = selects(pattern, name);

		for (char **part = parts; *part; part++)
			matches |= selects(pattern, *part);
		marks[i] |= matches;
		found |= matches;
	}
	return found;
}

static bool select_events(const struct pl_catalog *catalog, const char *text, bool *marks, GError **error)
{
	g_auto(GStrv) patterns = g_strsplit(text, ",", 0);

	/* A name may have commas of its own. */
	if (mark_events(catalog, text, marks))
		return true;
	for (char **pattern = patterns; *pattern; pattern++) {
		g_auto(pl_nearest) nearest = { .wanted = g_strstrip(*pattern) };

		if (mark_events(catalog, *pattern, marks))
			continue;
		for (u32 i = 0; i < catalog->events->len; i++)
			pl_nearest_offer(&nearest, pl_catalog_event(catalog, i)->name);
		return pl_fail(error, PL_ERROR_USAGE, "--event: the recording has no event '%s'%s", *pattern,
			       pl_nearest_hint(&nearest));
	}
	if (!patterns[0])
		return pl_fail(error, PL_ERROR_USAGE, "--event needs the name of an event");
	return true;
}

static bool needs_field(const struct pl_catalog *catalog, u64 field, const char *option, const char *what,
			GError **error)
{
	for (u32 i = 0; i < catalog->events->len; i++)
		if (pl_catalog_event(catalog, i)->attr.sample_type & field)
			return true;
	return pl_fail(error, PL_ERROR_USAGE, "%s cannot work: the recording's samples have no %s", option, what);
}

static bool keep(void *data, const struct pl_item *item)
{
	const struct pl_selection *selection = data;
	const struct pl_sample *sample = &item->sample;

	return sample->time >= selection->scope.start && sample->time <= selection->scope.end &&
	       (!selection->events || selection->events[sample->event->index]) &&
	       pl_scope_has_thread(&selection->scope, sample->pid, sample->tid) &&
	       (!selection->filter || pl_stream_filter_keep(selection->filter, item));
}

static bool bind_selection(struct pl_input *input, GError **error)
{
	const struct pl_catalog *catalog = input->source->catalog;
	struct pl_selection *selection = input->selection;

	if ((input->time && !needs_field(catalog, PERF_SAMPLE_TIME, "--time", "times", error)) ||
	    (input->pids && !needs_field(catalog, PERF_SAMPLE_TID, "--pid", "process ids", error)) ||
	    (input->tids && !needs_field(catalog, PERF_SAMPLE_TID, "--tid", "thread ids", error)))
		return false;
	selection->events = input->events ? g_new0(bool, catalog->events->len) : NULL;
	for (guint i = 0; input->events && i < input->events->len; i++)
		if (!select_events(catalog, input->events->pdata[i], selection->events, error))
			return false;
	selection->filter = input->filters ? pl_stream_filter_new(input->stream, input->filters, error) : NULL;
	if (input->time || input->pids || input->tids || input->events || input->filters) {
		input->stream->keep = keep;
		input->stream->keep_data = selection;
		input->stream->scope = input->events || input->filters ? NULL : &selection->scope;
		input->stream->keeps_some_tasks = input->pids || input->tids || input->filters;
	}
	return selection->filter || !input->filters;
}

static void note_unused_selection(const struct pl_input *input, struct pl_notes *notes)
{
	const struct pl_catalog *catalog = input->source->catalog;

	for (u32 i = 0; i < catalog->events->len; i++)
		if (pl_event_has_events(pl_catalog_event(catalog, i)))
			return;
	if (input->stream->keep)
		pl_note_no_effect(notes, "selecting events", "the recording has only maps, which are given whole");
}

static void ask_for_lines(struct pl_stream *stream)
{
	pl_stacks_ask_for(stream->stacks, PL_DETAIL_INLINED);
	for (u32 i = 0; i < stream->catalog->events->len; i++)
		if (pl_catalog_event(stream->catalog, i)->attr.sample_type & (PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN))
			return;
	pl_note_no_effect(stream->notes, "--lines", "the recording has neither samples nor stacks");
}

static bool settle_path(struct pl_input *input, const struct pl_arguments *arguments, GError **error)
{
	char **rest = arguments->rest;
	const char *word = arguments->operand ?: *rest ? *rest++ : NULL;

	if (*rest || (word && input->path))
		return pl_fail(error, PL_ERROR_USAGE, "unexpected '%s': one recording is read at a time",
			       *rest ?: word);
	input->path = input->path ?: word;
	if (input->path) {
		if (strcmp(input->path, "-") || !isatty(STDIN_FILENO))
			return true;
		return pl_fail(error, PL_ERROR_USAGE,
			       "standard input is a terminal; pipe a recording in, or name a file");
	}
	input->path = DEFAULT_PATH;
	if (!g_file_test(input->path, G_FILE_TEST_EXISTS))
		return pl_fail(error, PL_ERROR_SYSTEM,
			       "there is no " DEFAULT_PATH
			       " here; make one with 'probelet record', or name a file with -i");
	return true;
}

bool pl_input_open(struct pl_input *input, const struct pl_arguments *arguments, struct pl_notes *notes, GError **error)
{
	struct pl_selection *selection = input->selection = g_new0(struct pl_selection, 1);

	selection->scope.end = UINT64_MAX;
	if ((input->time && !parse_time(input->time, selection, error)) ||
	    !parse_ids(input->pids, "--pid", &selection->scope.pids, error) ||
	    !parse_ids(input->tids, "--tid", &selection->scope.tids, error) || !settle_path(input, arguments, error))
		return false;
	input->source = pl_perfdata_open(input->path, notes, error);
	if (!input->source)
		return false;
	input->stream = pl_stream_new(input->source, notes);
	if (!bind_selection(input, error))
		return false;
	note_unused_selection(input, notes);
	if (input->lines)
		ask_for_lines(input->stream);
	return true;
}

bool pl_input_open_like(struct pl_input *input, const char *path, const struct pl_input *model, GError **error)
{
	*input = (struct pl_input){
		.path = path,
		.events = model->events ? g_ptr_array_ref(model->events) : NULL,
		.filters = model->filters ? g_ptr_array_ref(model->filters) : NULL,
	};
	return pl_input_open(input, &(struct pl_arguments){ .rest = (char *[]){ NULL } }, model->stream->notes, error);
}

void pl_input_note_top(const struct pl_catalog *catalog, u64 top, struct pl_notes *notes)
{
	for (u32 i = 0; i < catalog->events->len; i++)
		if (pl_catalog_event(catalog, i)->role == PL_ROLE_MAP)
			return;
	if (top)
		pl_note_no_effect(notes, "--top", "the recording has no maps");
}

void pl_input_note_summary(const struct pl_input *input)
{
	const struct pl_summary *summary = &input->stream->summary;
	g_autofree char *text = pl_summary_text(summary);

	if (summary->lost || summary->filtered || summary->throttled)
		pl_note(input->stream->notes, "%s", text);
	pl_statistics_say(summary->statistics, input->stream->notes);
}

void pl_input_clear(struct pl_input *input)
{
	if (input->selection) {
		g_clear_pointer(&input->selection->scope.pids, g_hash_table_unref);
		g_clear_pointer(&input->selection->scope.tids, g_hash_table_unref);
		g_clear_pointer(&input->selection->filter, pl_stream_filter_free);
		g_free(input->selection->events);
		g_free(input->selection);
	}
	pl_stream_free(input->stream);
	g_clear_pointer(&input->source, pl_source_free);
	g_clear_pointer(&input->pids, g_ptr_array_unref);
	g_clear_pointer(&input->tids, g_ptr_array_unref);
	g_clear_pointer(&input->events, g_ptr_array_unref);
	g_clear_pointer(&input->filters, g_ptr_array_unref);
	*input = (struct pl_input){};
}
