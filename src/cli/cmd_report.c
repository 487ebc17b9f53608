/* probelet report: where a recording's samples fell. */
#include <unistd.h>

#include "base/outfile.h"
#include "cli/input.h"
#include "output/profile/report.h"

struct settings {
	struct pl_report_columns columns;
	bool folded;
	const char *flamegraph;
};

static const struct pl_option options[] = {
	{ "sort", 's', "COLUMNS", "the table's columns, from command, file and symbol; the default is all three",
	  pl_set_report_columns, offsetof(struct settings, columns) },
	{ "folded", 0, NULL, "print each stack on a line, with its samples' number or weight", pl_set_flag,
	  offsetof(struct settings, folded) },
	{ "flamegraph", 0, "FILE.svg", "draw the stacks as a flame graph", pl_set_text,
	  offsetof(struct settings, flamegraph) },
	{ 0 },
};

static bool check(const struct settings *settings, GError **error)
{
	const char *path = settings->flamegraph;

	if (settings->columns.count && (settings->folded || path))
		return pl_fail(error, PL_ERROR_USAGE,
			       "--sort shapes the table, which --folded and --flamegraph replace");
	if (settings->folded && g_strcmp0(path, "-") == 0)
		return pl_fail(error, PL_ERROR_USAGE, "--folded and --flamegraph - cannot share standard output");
	/* "report --flamegraph perf.data" must not destroy the recording. */
	if (path && !g_str_has_suffix(path, ".svg") && g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
	    !g_str_has_prefix(path, "/dev/"))
		return pl_fail(error, PL_ERROR_USAGE,
			       "--flamegraph would replace %s; name the picture FILE.svg, and the recording with -i",
			       path);
	return true;
}

static bool report(const struct settings *settings, const struct pl_input *input, GError **error)
{
	struct pl_stream *stream = input->stream;
	g_autoptr(pl_outfile) picture = NULL;
	g_auto(pl_buffer) out = {};

	if (settings->flamegraph) {
		if (!pl_check_not_input(input->path, settings->flamegraph, "the recording", error))
			return false;
		picture =
			pl_outfile_open(settings->flamegraph, stream->source->export_mode, PL_EXISTING_REPLACE, error);
		if (!picture)
			return false;
	}
	pl_buffer_init_fd(&out, STDOUT_FILENO, "standard output");

	g_autoptr(pl_sink) sink = NULL;

	if (settings->folded || picture)
		sink = pl_report_stacks_new(settings->folded ? &out : NULL, picture ? &picture->out : NULL, stream);
	else
		sink = pl_report_table_new(&out, stream, &settings->columns);

	if (!pl_stream_run(stream, sink, error))
		return false;
	pl_input_note_summary(input);
	if (!stream->summary.events)
		pl_note(stream->notes, "there are no samples to report");
	if (!picture)
		return true;
	return pl_outfile_publish(picture, error);
}

static bool run(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	struct settings settings = { 0 };
	g_auto(pl_input) input = { 0 };
	const struct pl_option_group groups[] = {
		{ "Input", pl_input_options, &input },
		{ "Output", options, &settings },
		{ 0 },
	};
	struct pl_arguments arguments;

	if (!pl_options_parse(argc, argv, groups, true, &arguments, error))
		return false;
	if (arguments.help) {
		pl_options_print_help(&pl_command_report, groups);
		return true;
	}
	if (!check(&settings, error) || !pl_input_open(&input, &arguments, notes, error))
		return false;
	return report(&settings, &input, error);
}

const struct pl_command pl_command_report = {
	.name = "report",
	.usage = "[-i FILE] [--sort COLUMNS | --folded | --flamegraph FILE.svg]",
	.summary = "Show where a recording's samples fell, as a table or a flame graph",
	.run = run,
};
