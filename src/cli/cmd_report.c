/* probelet report: where a recording's samples fell. */
#include <unistd.h>

#include "cli/input.h"
#include "cli/picture.h"
#include "output/profile/weighted_stacks.h"
#include "output/print/map_row.h"
#include "output/wall/history.h"
#include "output/wall/report.h"

struct settings {
	struct pl_report_options report;
	struct pl_wall_options wall;
	bool folded;
	const char *flamegraph;
	const char *old_path;
	bool no_children, is_stdio;
};

#define AT(member) offsetof(struct settings, member)

static const struct pl_option options[] = {
	{ "sort", 's', "COLUMNS", "the table's columns, from command, file, symbol, line, thread, pid, cpu and state",
	  pl_set_report_columns, AT(report.columns) },
	{ "children", 0, NULL, "count a sample for every function in its stack", pl_set_flag, AT(report.children) },
	{ "callers", 0, "SYMBOL", "show the tree of this function's callers", pl_set_text, AT(report.callers_of) },
	{ "callees", 0, "SYMBOL", "show the tree of what this function calls", pl_set_text, AT(report.callees_of) },
	{ "folded", 0, NULL, "print each stack on a line, with its samples' number or weight", pl_set_flag,
	  AT(folded) },
	{ "flamegraph", 0, "FILE.svg", "draw the stacks as a flame graph", pl_set_text, AT(flamegraph) },
	{ "diff", 0, "OLD.data", "show what has grown and shrunk since that recording", pl_set_text, AT(old_path) },
	{ "format", 0, "FORMAT", "text, or json for JSON Lines", pl_set_format, AT(report.format) },
	{ "no-children", 0, NULL, "as in perf; it is the default here", pl_set_flag, AT(no_children) },
	{ "stdio", 0, NULL, "as in perf; the output is always plain text", pl_set_flag, AT(is_stdio) },
	{ 0 },
};

static const struct pl_option wall_options[] = {
	{ "threads", 0, NULL, "list each thread's time running, runnable and blocked", pl_set_flag, AT(wall.threads) },
	{ "critical-path", 0, NULL, "show only what the command's end waited for", pl_set_flag,
	  AT(wall.critical_path) },
	{ "span", 0, "NAME", "the same for the slowest spans of that name", pl_set_text, AT(wall.span) },
	{ "idle", 0, NULL, "include the waits of idle pools", pl_set_flag, AT(wall.with_idle) },
	{ 0 },
};

/* Whether an option asks for one of the views of stacks. */
static bool names_view(const struct settings *settings)
{
	const struct pl_report_options *report = &settings->report;

	return settings->folded || settings->flamegraph || settings->old_path || report->columns.count ||
	       report->children || report->callers_of || report->callees_of;
}

static bool needs_wall_time(const struct settings *settings)
{
	return settings->wall.threads || settings->wall.critical_path || settings->wall.with_idle;
}

static bool check(const struct settings *settings, GError **error)
{
	const struct pl_report_options *report = &settings->report;
	bool shows_stacks = settings->folded || settings->flamegraph,
	     has_focus = report->callers_of || report->callees_of;
	const struct {
		bool applies;
		const char *message;
	} conflicts[] = {
		{ report->columns.count && shows_stacks,
		  "--sort shapes the table, which --folded and --flamegraph replace" },
		{ report->columns.count && has_focus,
		  "--sort shapes the table, which --callers and --callees replace" },
		{ report->children && (shows_stacks || has_focus),
		  "--children is for the table; trees and flame graphs always include the callees" },
		{ report->children && settings->no_children, "give either --children or --no-children" },
		{ report->callers_of && report->callees_of, "give either --callers or --callees" },
		{ report->format == PL_FORMAT_JSON && shows_stacks,
		  "--format json is for the table and the trees, which --folded and --flamegraph replace" },
		{ settings->old_path && (settings->folded || (has_focus && !shows_stacks)),
		  "--diff gives a table, or with --flamegraph a picture" },
		{ settings->folded && !g_strcmp0(settings->flamegraph, "-"),
		  "--folded and --flamegraph - cannot share standard output" },
		{ settings->wall.threads && (settings->wall.critical_path || names_view(settings)),
		  "--threads is a list of its own; of the other output options, it takes only --format" },
		{ settings->wall.with_idle && (settings->wall.threads || settings->wall.critical_path),
		  "--idle is for the profile of all threads; --threads and the critical path leave nothing out as idle" },
		{ needs_wall_time(settings) && (report->map || report->weight),
		  "--map and --weight report on other things than wall-clock time" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(conflicts); i++)
		if (conflicts[i].applies)
			return pl_fail(error, PL_ERROR_USAGE, "%s", conflicts[i].message);
	return !settings->flamegraph ||
	       pl_picture_check_path(settings->flamegraph, ", and the recording with -i", error);
}

static struct pl_report_view *new_view(const struct settings *settings, struct pl_buffer *out,
				       struct pl_outfile *picture)
{
	const struct pl_report_options *report = &settings->report;

	if (settings->folded || picture)
		return pl_report_stacks_new(settings->folded ? out : NULL, picture ? &picture->out : NULL, report);
	if (report->callers_of || report->callees_of)
		return pl_report_tree_new(out, report);
	return pl_report_table_new(out, report);
}

static bool shows_wall_time(const struct settings *settings, const struct pl_input *input)
{
	return pl_stream_has_wall_time(input->stream) && !settings->report.map && !settings->report.weight;
}

static bool check_wall_time(const struct settings *settings, const struct pl_input *input, GError **error)
{
	bool has_wall = pl_catalog_has_wall(input->source->catalog);

	if (needs_wall_time(settings) && !has_wall)
		return pl_fail(error, PL_ERROR_USAGE,
			       "%s has no wall-clock time; make it with 'probelet record --wall'", input->path);
	if (needs_wall_time(settings) && !pl_stream_has_wall_time(input->stream))
		return pl_fail(error, PL_ERROR_USAGE,
			       "wall-clock time needs all the events, so --event and --filter cannot select from it; "
			       "use --time, --pid or --tid");
	if (has_wall && input->filters && !input->events)
		pl_note(input->stream->notes, "with --filter, this counts events and not wall-clock time");
	return true;
}

static bool feed(const struct settings *settings, const struct pl_input *input, struct pl_report_view *view,
		 bool is_old, GError **error)
{
	g_autoptr(pl_sink) sink = pl_weighted_stacks_new(input->stream, &settings->report, view, is_old, error);
	const struct pl_summary *summary = &input->stream->summary;

	if (!sink || !check_wall_time(settings, input, error))
		return false;

	g_autoptr(pl_sink) wall =
		shows_wall_time(settings, input) ? pl_wall_stacks_new(input->stream, &settings->wall, sink) : NULL;

	if (!pl_stream_run(input->stream, wall ?: sink, error))
		return false;
	if (settings->old_path && (summary->lost || (summary->statistics && summary->statistics->len)))
		pl_say(input->stream->notes, "in %s:", input->path);
	pl_input_note_summary(input);
	return true;
}

static struct pl_outfile *open_picture(const char *path, const struct pl_input *input, const struct pl_input *old,
				       GError **error)
{
	u32 mode = input->source->export_mode & (old->source ? old->source->export_mode : ~0U);

	if (!pl_check_not_input(input->path, path, "the recording", error) ||
	    (old->source && !pl_check_not_input(old->path, path, "the old recording", error)))
		return NULL;
	return pl_outfile_open(path, mode, PL_EXISTING_REPLACE, error);
}

static bool share_an_event(const struct pl_catalog *old, const struct pl_catalog *catalog)
{
	for (u32 i = 0; i < catalog->events->len; i++) {
		const struct pl_event *event = pl_catalog_event(catalog, i);

		for (u32 j = 0; (pl_event_is_map(event) || pl_event_has_events(event)) && j < old->events->len; j++)
			if (strcmp(event->name, pl_catalog_event(old, j)->name) == 0)
				return true;
	}
	return false;
}

static bool report(const struct settings *settings, const struct pl_input *input, GError **error)
{
	g_autoptr(pl_outfile) picture = NULL;
	g_auto(pl_input) old = { 0 };
	g_auto(pl_buffer) out = {};

	if (settings->old_path && !pl_input_open_like(&old, settings->old_path, input, error))
		return false;
	if (old.source && !share_an_event(old.source->catalog, input->source->catalog))
		return pl_fail(error, PL_ERROR_USAGE, "%s and %s have no event in common; record both with the same -e",
			       old.path, input->path);
	if (settings->flamegraph) {
		picture = open_picture(settings->flamegraph, input, &old, error);
		if (!picture)
			return false;
	}
	pl_buffer_init_fd(&out, STDOUT_FILENO, "standard output");

	g_autoptr(pl_report_view) view = new_view(settings, &out, picture);

	if ((old.source && !feed(settings, &old, view, true, error)) || !feed(settings, input, view, false, error))
		return false;
	return !picture || pl_outfile_publish(picture, error);
}

static bool list_wall_time(const struct settings *settings, const struct pl_input *input, GError **error)
{
	g_auto(pl_buffer) out = {};

	if (!check_wall_time(settings, input, error))
		return false;
	pl_buffer_init_fd(&out, STDOUT_FILENO, "standard output");

	g_autoptr(pl_sink) sink = pl_wall_list_new(input->stream, &settings->wall, &out, settings->report.format);

	if (!pl_stream_run(input->stream, sink, error))
		return false;
	pl_input_note_summary(input);
	return true;
}

static bool run(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	struct settings settings = { 0 };
	g_auto(pl_input) input = { 0 };
	const struct pl_option_group groups[] = {
		{ "Input", pl_input_options, &input },
		{ "Stacks", pl_stack_choice_options, &settings.report },
		{ "Output", options, &settings },
		{ "Wall-clock time, from 'record --wall'", wall_options, &settings },
		{ 0 },
	};
	struct pl_arguments arguments;

	if (!pl_options_parse(argc, argv, groups, true, &arguments, error))
		return false;
	if (arguments.help) {
		pl_options_print_help(&pl_command_report, groups);
		return true;
	}
	settings.wall.critical_path |= settings.wall.span != NULL;
	if (!check(&settings, error) || !pl_input_open(&input, &arguments, notes, error))
		return false;
	if (settings.wall.threads || (settings.wall.critical_path && !names_view(&settings)))
		return list_wall_time(&settings, &input, error);
	settings.report.has_states = shows_wall_time(&settings, &input);
	settings.report.compares = settings.old_path;
	settings.report.lines = input.lines || pl_report_has_column(&settings.report.columns, PL_REPORT_LINE);
	return report(&settings, &input, error);
}

const struct pl_command pl_command_report = {
	.name = "report",
	.usage = "[-i FILE] [OPTION...]",
	.summary = "Show where a recording's samples fell, as a table, a tree or a flame graph",
	.run = run,
};
