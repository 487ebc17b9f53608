#include "cli/recording.h"

#include "base/clock.h"
#include "model/record.h"

#define MAX_COMPRESSION 22
#define NEVER UINT64_MAX

static bool set_compression(void *field, const char *argument, GError **error)
{
	guint64 level = 1;

	if (argument && !g_ascii_string_to_unsigned(argument, 10, 1, MAX_COMPRESSION, &level, NULL))
		return pl_fail(error, PL_ERROR_USAGE, "'%s' is not a level from 1 to %d", argument, MAX_COMPRESSION);
	*(int *)field = level;
	return true;
}

/* As in perf, "m" means minutes, and "M" megabytes. */
static bool set_switch(void *field, const char *argument, GError **error)
{
	static const char units[] = "smhd";
	static const u64 seconds[] = { 1, 60, 3600, 86400 };
	struct pl_writer_options *file = field;
	char *suffix;

	if (!argument || !strcmp(argument, "signal")) {
		file->switch_on_request = true;
		return true;
	}

	u64 number = g_ascii_strtoull(argument, &suffix, 10);
	const char *unit = strlen(suffix) == 1 ? strchr(units, *suffix) : NULL;

	if (unit && number && number <= G_MAXUINT16) {
		file->switch_nanoseconds = number * seconds[unit - units] * PL_SECOND;
		return true;
	}
	if (*suffix && !unit && pl_set_size(&file->switch_size, argument, NULL))
		return true;
	return pl_fail(error, PL_ERROR_USAGE, "'%s' is not 'signal', a size such as 100M, or a time such as 30s or 10m",
		       argument);
}

#define AT(member) offsetof(struct pl_recording, member)

const struct pl_option pl_recording_options[] = {
	{ "output", 'o', "FILE", "perf.data by default; - is standard output", pl_set_text, AT(file.path) },
	{ "compression-level", 'z', "[=N]", "compress with zstd", set_compression, AT(file.compression) },
	{ "max-size", 0, "SIZE", "end the run once so much is written", pl_set_size, AT(file.max_size) },
	{ "switch-output", 0, "[=WHEN]", "go on in a new file at SIGUSR2, or after a size or a time", set_switch,
	  AT(file) },
	{ "switch-max-files", 0, "N", "with --switch-output: keep only the newest N finished files", pl_set_count,
	  AT(file.max_files) },
	{ "flight", 0, "SIZE", "keep the newest events, and save them at snapshot() or SIGUSR2", pl_set_size,
	  AT(flight.size) },
	{ "max-snapshots", 0, "N", "with --flight: save no more than these; 100 by default", pl_set_count,
	  AT(flight.max_snapshots) },
	{ "snapshot-gap", 0, "SECONDS", "with --flight: the least time between two; 1 by default", pl_set_seconds,
	  AT(flight.interval) },
	{ "quiet", 'q', NULL, "leave out the closing summary", pl_set_flag, AT(quiet) },
	{ 0 },
};

static bool switches(const struct pl_writer_options *file)
{
	return file->switch_size || file->switch_nanoseconds || file->switch_on_request;
}

bool pl_recording_settle(struct pl_recording *recording, struct pl_live_config *config, GError **error)
{
	struct pl_flight_options *flight = &recording->flight;

	flight->path = recording->file.path = recording->file.path ?: "perf.data";
	flight->compression = recording->file.compression;
	config->all_mappings = true;
	config->output = flight->size || switches(&recording->file) ? NULL : recording->file.path;
	recording->has_top = config->top;
	config->top = 0;
	config->target.divert_output = !strcmp(recording->file.path, "-");
	if (flight->size && (recording->file.max_size || switches(&recording->file)))
		return pl_fail(error, PL_ERROR_USAGE,
			       "--flight writes only snapshots, so it takes neither --max-size nor --switch-output");
	if (recording->file.max_files && !switches(&recording->file))
		return pl_fail(error, PL_ERROR_USAGE, "--switch-max-files needs --switch-output");
	if (!flight->size && (flight->max_snapshots || flight->interval))
		return pl_fail(error, PL_ERROR_USAGE, "--max-snapshots and --snapshot-gap need --flight SIZE");
	if ((flight->size || switches(&recording->file)) && config->target.divert_output)
		return pl_fail(error, PL_ERROR_USAGE,
			       "--flight and --switch-output make several files, so -o cannot be -");
	return true;
}

static void ask_for_switch(void *data, u64 time, u64 count)
{
	u64 *switch_time = data;

	*switch_time = MIN(*switch_time, time);
}

/* A file ends with the last record from before the request, which can arrive after the request does. */
static bool switch_if_due(struct pl_writer *writer, u64 *switch_time, u64 reached, GError **error)
{
	if (reached <= *switch_time)
		return true;
	*switch_time = NEVER;
	return pl_writer_switch(writer, error);
}

static bool write_all(struct pl_session *session, struct pl_writer *writer, u64 *switch_time, GError **error)
{
	struct pl_source *source = pl_session_source(session);
	const struct perf_event_header *record;

	pl_writer_set_statistics(writer, source->statistics);
	for (;;) {
		switch (source->next(source, &record, error)) {
		case PL_NEXT_RECORD:
			if (G_UNLIKELY(*switch_time != NEVER) &&
			    !switch_if_due(writer, switch_time, pl_record_time(source->catalog, record), error))
				return false;
			if (!pl_writer_write(writer, record, error))
				return false;
			break;
		case PL_NEXT_IDLE:
			if (!switch_if_due(writer, switch_time, pl_session_reached(session), error) ||
			    !pl_writer_flush(writer, error))
				return false;
			if (pl_writer_is_full(writer))
				pl_session_stop(session);
			break;
		case PL_NEXT_END:
			return pl_writer_finish(writer, error);
		case PL_NEXT_ERROR:
			return false;
		}
	}
}

static bool record_to_file(struct pl_session *session, const struct pl_recording *recording, struct pl_notes *notes,
			   GError **error)
{
	g_autoptr(pl_writer) writer = pl_writer_new(&recording->file, notes, error);
	u64 switch_time = NEVER;

	if (recording->file.switch_on_request)
		pl_session_on_snapshot(session, ask_for_switch, &switch_time);
	if (!writer || !pl_session_start(session, error) ||
	    !pl_writer_start(writer, pl_session_source(session)->catalog, error) ||
	    !write_all(session, writer, &switch_time, error))
		return false;

	g_autofree char *counts = pl_summary_text(pl_writer_summary(writer));
	g_autofree char *size = g_format_size_full(pl_writer_size(writer), G_FORMAT_SIZE_IEC_UNITS);

	if (pl_writer_is_full(writer))
		pl_note(notes, "the run ended at --max-size");
	if (!recording->quiet)
		pl_note(notes, "wrote %s to %s%s: %s", size,
			strcmp(recording->file.path, "-") ? recording->file.path : "standard output",
			switches(&recording->file) ? ".*" : "", counts);
	return true;
}

static void trigger(void *flight, u64 time, u64 count)
{
	pl_flight_trigger(flight, time, count);
}

static const GArray *add_state(void *session, struct pl_buffer *records)
{
	pl_session_put_maps(session, records);
	return pl_session_count(session);
}

static bool keep_newest(struct pl_session *session, struct pl_flight *flight, GError **error)
{
	struct pl_source *source = pl_session_source(session);
	const struct perf_event_header *record;

	pl_flight_start(flight, source->catalog, add_state, session);
	for (;;) {
		switch (source->next(source, &record, error)) {
		case PL_NEXT_RECORD:
			if (!pl_flight_write(flight, record, error))
				return false;
			break;
		case PL_NEXT_IDLE:
			pl_flight_flush(flight, pl_session_reached(session));
			break;
		case PL_NEXT_END:
			pl_flight_finish(flight);
			return true;
		case PL_NEXT_ERROR:
			return false;
		}
	}
}

static bool record_in_flight(struct pl_session *session, const struct pl_recording *recording, struct pl_notes *notes,
			     GError **error)
{
	g_autoptr(pl_flight) flight = pl_flight_new(&recording->flight, notes, error);

	pl_session_on_snapshot(session, trigger, flight);
	if (!flight || !keep_newest(session, flight, error))
		return false;

	const struct pl_flight_counts *counts = pl_flight_counts(flight);
	g_autofree char *seen = pl_summary_text(&counts->seen);

	if (counts->failed)
		pl_note(notes, "snapshots that could not be saved: %" PRIu64, counts->failed);
	if (!recording->quiet || counts->suppressed)
		pl_note(notes, "snapshots: %" PRIu64 " saved, %" PRIu64 " suppressed; %s%s", counts->snapshots,
			counts->suppressed, seen,
			counts->suppressed ? "\n--snapshot-gap and --max-snapshots let more be saved" : "");
	return true;
}

bool pl_recording_run(const struct pl_recording *recording, struct pl_session *session, struct pl_notes *notes,
		      GError **error)
{
	if (recording->has_top)
		pl_note_no_effect(notes, "--top", "a recording keeps every row; give it to 'probelet script'");
	if (recording->flight.size)
		return record_in_flight(session, recording, notes, error);
	return record_to_file(session, recording, notes, error);
}
