/* probelet run: one script's events as they happen, and its maps at the end. */
#include <stdio.h>

#include "base/outfile.h"
#include "cli/live_options.h"
#include "live/bpf/script_set.h"
#include "output/print/lines.h"
#include "spec/event.h"
#include "cli/picture.h"
#include "output/profile/weighted_stacks.h"
#include "spec/probe_event.h"
#include "spec/script_path.h"
#include "base/clock.h"
#include "cli/line_options.h"
#include "cli/live_maps.h"
#include "cli/terminal.h"
#include "output/print/map_row.h"

struct run_options {
	GPtrArray *texts; /* from -e */
	struct pl_line_options text;
	const char *path;
	GPtrArray *filters;
	const char *flamegraph;
	bool is_live;
	struct pl_report_options stacks;
};

#define AT(member) offsetof(struct run_options, member)

static const struct pl_option text_options[] = {
	{ "event", 'e', "TEXT", "the script itself, or a probe such as uprobe:FILE:FUNCTION", pl_add_text, AT(texts) },
	{ 0 },
};

static const struct pl_option output_options[] = {
	{ "format", 0, "FORMAT", "text, or json for JSON Lines", pl_set_format, AT(text.format) },
	{ "output", 'o', "FILE", "write there, and not to standard output", pl_set_text, AT(path) },
	{ "filter", 0, "EXPR", "keep only the events that pass", pl_add_text, AT(filters) },
	{ "flamegraph", 0, "FILE.svg", "also draw the stacks of the events or of a map as a flame graph", pl_set_text,
	  AT(flamegraph) },
	{ "live", 0, NULL, "redraw the maps in place, with rates, each second or --interval", pl_set_flag,
	  AT(is_live) },
	{ 0 },
};

static bool print_parameters(const struct pl_event_spec *script, const struct pl_live_config *config,
			     struct pl_notes *notes, GError **error)
{
	g_autofree char *help = pl_script_describe(config, script, notes, error);

	if (help)
		printf("usage: probelet run %s [--NAME VALUE]... [OPTION...] [-- COMMAND...]\n\n%s\n"
		       "'probelet run --help' lists the options.\n",
		       pl_script_title(script->name), help);
	return help;
}

static bool run_to_end(struct pl_session *session, struct pl_stream *stream, struct pl_sink *sink,
		       struct pl_outfile *file, GError **error)
{
	return pl_session_start(session, error) && pl_outfile_publish(file, error) &&
	       pl_stream_run(stream, sink, error) && pl_outfile_publish(file, error);
}

/* Prints, and draws the stacks at the end. */
static bool run_with_picture(struct pl_session *session, struct pl_stream *stream, struct pl_sink *lines,
			     struct pl_outfile *file, const struct run_options *options, GError **error)
{
	if (!pl_catalog_has_stacks(stream->catalog))
		return pl_fail(error, PL_ERROR_USAGE,
			       "--flamegraph has no stacks to draw; add -g, or use user_stack() in the script");

	g_autoptr(pl_outfile) picture =
		pl_outfile_open(options->flamegraph, PL_PRIVATE_MODE, PL_EXISTING_REPLACE, error);

	if (!picture)
		return false;

	g_autoptr(pl_report_view) view = pl_report_stacks_new(NULL, &picture->out, &options->stacks);
	g_autoptr(pl_sink) stacks = pl_weighted_stacks_new(stream, &options->stacks, view, false, error);
	g_autoptr(pl_sink) both = stacks ? pl_sink_pair_new(lines, stacks) : NULL;

	if (!both || !run_to_end(session, stream, both, file, error) || !pl_outfile_publish(picture, error))
		return false;
	pl_note(stream->notes, "wrote %s", options->flamegraph);
	return true;
}

static bool uses_screen(const struct run_options *options)
{
	return options->is_live && options->text.format == PL_FORMAT_TEXT && !strcmp(options->path, "-") &&
	       pl_terminal_is_usable();
}

static bool check_output(const struct run_options *options, const struct pl_stream *stream, GError **error)
{
	if (options->is_live && !pl_catalog_has_maps(stream->catalog))
		return pl_fail(
			error, PL_ERROR_USAGE,
			"--live redraws maps, and the script has none; add one with count_by(), or leave --live out");
	return pl_line_options_check(&options->text, stream->catalog, stream->notes, error);
}

static bool run_script(const GPtrArray *specs, char **command, struct pl_live_options *live,
		       const struct run_options *options, struct pl_notes *notes, int *status, GError **error)
{
	const struct pl_event_spec *script = specs->pdata[0];
	g_autoptr(pl_session) session = pl_live_options_open(live, command, notes, error);

	if (!session || !pl_session_add_filtered(session, (void *)specs->pdata, specs->len, options->filters, error))
		return false;

	g_autoptr(pl_outfile) file = pl_outfile_open(options->path, PL_PRIVATE_MODE, PL_EXISTING_REPLACE, error);
	g_autoptr(pl_screen) screen = NULL;

	if (!file)
		return false;
	if (uses_screen(options)) {
		screen = pl_screen_open(pl_script_title(script->name), session, error);
		if (!screen)
			return false;
	}
	if (!pl_session_prepare(session, error))
		return false;

	g_autoptr(pl_stream) stream = pl_stream_new(pl_session_source(session), notes);
	g_autoptr(pl_sink) sink = screen ? pl_live_maps_new(screen, &file->out, stream, &options->text)
					 : pl_line_sink_new(&file->out, stream, &options->text);

	if (!check_output(options, stream, error))
		return false;
	if (options->flamegraph ? !run_with_picture(session, stream, sink, file, options, error)
				: !run_to_end(session, stream, sink, file, error))
		return false;
	*status = pl_session_finish(session);
	return true;
}

static bool check_picture(const struct run_options *options, GError **error)
{
	const char *path = options->flamegraph;

	if (!path && (options->stacks.map || options->stacks.weight))
		return pl_fail(error, PL_ERROR_USAGE, "--map and --weight choose what --flamegraph draws; add that");
	if (path && !strcmp(path, options->path))
		return pl_fail(error, PL_ERROR_USAGE,
			       "--flamegraph and the text cannot share one output; name another with -o");
	return !path || pl_picture_check_path(path, "", error);
}

/* One script, or any number of probes. */
static GPtrArray *parse_operand(const char *text, GError **error)
{
	if (!pl_is_probe_event(text)) {
		struct pl_event_spec *script = pl_script_spec_parse(text, error);
		GPtrArray *specs = script ? g_ptr_array_new_with_free_func((GDestroyNotify)pl_event_spec_free) : NULL;

		if (specs)
			g_ptr_array_add(specs, script);
		return specs;
	}

	g_autoptr(GPtrArray) specs = pl_event_specs_parse(text, error);

	for (guint i = 0; specs && i < specs->len; i++) {
		const struct pl_event_spec *spec = specs->pdata[i];

		if (spec->kind != PL_EVENT_PROBE) {
			pl_fail_span(error, spec->name_span,
				     "run takes only probes in a list; 'probelet record' takes any event");
			return NULL;
		}
	}
	return g_steal_pointer(&specs);
}

/* Several -e make a list, which only probes can be. */
static char *join_texts(GPtrArray *texts, GError **error)
{
	for (guint i = 0; texts->len > 1 && i < texts->len; i++) {
		if (!pl_is_probe_event(texts->pdata[i])) {
			pl_fail(error, PL_ERROR_USAGE, "run takes one script; put all the probes into one text");
			return NULL;
		}
	}
	g_ptr_array_add(texts, NULL);
	return g_strjoinv(",", (char **)texts->pdata);
}

static bool run_parsed(const struct pl_arguments *arguments, struct pl_live_options *live, struct run_options *options,
		       struct pl_notes *notes, int *status, GError **error)
{
	if (!arguments->operand && !pl_live_options_refuse_unknown(live, error))
		return false;
	if (!arguments->operand)
		return pl_fail(
			error, PL_ERROR_USAGE,
			"run needs a script: a FILE.c, a FILE.o, -e 'TEXT', or a name that 'probelet list --scripts' shows");

	g_autoptr(GPtrArray) specs = parse_operand(arguments->operand, error);

	if (!specs)
		return false;
	if (arguments->help)
		return print_parameters(specs->pdata[0], &live->config, notes, error);
	if (!check_picture(options, error))
		return false;
	if (options->is_live && !live->config.interval_ns)
		live->config.interval_ns = PL_SECOND;
	if (options->text.delta && !live->config.interval_ns)
		return pl_fail(error, PL_ERROR_USAGE,
			       "--delta gives what changed in each interval; add --interval SECONDS");
	live->config.is_redrawn = options->is_live;
	options->text.top = live->config.top;
	live->config.output = options->path;
	return run_script(specs, arguments->rest, live, options, notes, status, error);
}

static bool run(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	g_auto(pl_live_options) live = { 0 };
	struct run_options options = { .path = "-" };
	const struct pl_option_group groups[] = {
		{ "Text", text_options, &options },
		{ "Script", pl_script_options, &live },
		{ "Target", pl_target_options, &live },
		{ "Output", output_options, &options },
		{ "Times and intervals", pl_line_option_table, &options.text },
		{ "Flame graph", pl_stack_choice_options, &options.stacks },
		{ 0 },
	};
	struct pl_arguments arguments;
	bool parsed = pl_options_parse(argc, argv, groups, true, &arguments, error);
	g_autoptr(GPtrArray) filters = options.filters, texts = options.texts;

	if (!parsed)
		return false;
	if (texts && arguments.operand)
		return pl_fail(error, PL_ERROR_USAGE, "-e gives the script, so '%s' cannot; put -- before a command",
			       arguments.operand);

	g_autofree char *text = texts ? join_texts(texts, error) : NULL;

	if (texts && !text)
		return false;
	arguments.operand = text ?: arguments.operand;
	if (arguments.help && (!arguments.operand || pl_is_probe_event(arguments.operand))) {
		pl_options_print_help(&pl_command_run, groups);
		return true;
	}
	return run_parsed(&arguments, &live, &options, notes, status, error);
}

const struct pl_command pl_command_run = {
	"run",
	"SCRIPT [OPTION...] [-- COMMAND...]",
	"Print a script's events as they happen, and its maps at the end",
	run,
};
