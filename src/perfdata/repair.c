#include "perfdata/repair.h"

#include <sys/stat.h>

#include "perfdata/reader.h"
#include "perfdata/writer.h"

struct survey {
	struct stat status;
	u64 records; /* that are whole and sound */
	bool is_compressed;
	bool needs_repair;
};

static bool survey_file(const char *path, struct survey *survey, struct pl_notes *notes, GError **error)
{
	g_autoptr(pl_source) source = pl_perfdata_open(path, NULL, error);
	g_autoptr(GError) damage = NULL;
	const struct perf_event_header *record;
	struct pl_item item;

	if (!source)
		return false;
	while (source->next(source, &record, &damage) == PL_NEXT_RECORD &&
	       pl_record_decode(source->catalog, record, &item, &damage))
		survey->records++;
	if (damage && damage->code != PL_ERROR_DATA) {
		g_propagate_error(error, g_steal_pointer(&damage));
		return false;
	}
	if (damage)
		pl_note(notes, "%s\nthe copy ends there", damage->message);
	survey->is_compressed = source->is_compressed;
	survey->needs_repair = damage || source->cut;
	return true;
}

static bool copy_records(const char *path, const struct survey *survey, struct pl_notes *notes, GError **error)
{
	struct pl_writer_options options = {
		.path = path, .compression = survey->is_compressed, .owner = &survey->status, .appears_whole = true
	};
	g_autoptr(pl_source) source = pl_perfdata_open(path, NULL, error);
	g_autoptr(pl_writer) writer = source ? pl_writer_new(&options, notes, error) : NULL;
	const struct perf_event_header *record;

	if (!writer || !pl_writer_start(writer, source->catalog, error))
		return false;
	for (u64 i = 0; i < survey->records; i++) {
		if (source->next(source, &record, NULL) != PL_NEXT_RECORD)
			return pl_fail(error, PL_ERROR_DATA, "%s changed while it was read", path);
		if (!pl_writer_write(writer, record, error))
			return false;
	}
	/* The last statistics come after the last record. */
	source->next(source, &record, NULL);
	pl_writer_set_statistics(writer, source->statistics);
	if (!pl_writer_finish(writer, error))
		return false;

	g_autofree char *summary = pl_summary_text(pl_writer_summary(writer));

	pl_note(notes, "repaired %s: %s; the original is now %s.old", path, summary, path);
	return true;
}

bool pl_perfdata_repair(const char *path, struct pl_notes *notes, GError **error)
{
	struct survey survey = {};

	if (!strcmp(path, "-") || (!stat(path, &survey.status) && !S_ISREG(survey.status.st_mode)))
		return pl_fail(error, PL_ERROR_DATA, "cannot repair %s: it is not a regular file", path);
	if (!survey_file(path, &survey, notes, error))
		return false;
	if (survey.needs_repair)
		return copy_records(path, &survey, notes, error);
	pl_note(notes, "%s is whole; there is nothing to repair", path);
	return true;
}
