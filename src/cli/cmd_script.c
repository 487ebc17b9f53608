#include <signal.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/line_options.h"

static const struct pl_option output_options[] = {
	{ "format", 0, "FORMAT", "text, or json for JSON Lines", pl_set_format,
	  offsetof(struct pl_line_options, format) },
	{ "top", 0, "N", "Show only the N largest rows of each map", pl_set_count,
	  offsetof(struct pl_line_options, top) },
	{},
};

static bool run(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	g_auto(pl_input) input = {};
	g_auto(pl_buffer) out = {};
	struct pl_line_options options = {};
	const struct pl_option_group groups[] = {
		{ "Input", pl_input_options, &input },
		{ "Output", output_options, &options },
		{ "Times and intervals", pl_line_option_table, &options },
		{},
	};
	struct pl_arguments arguments;

	if (!pl_options_parse(argc, argv, groups, true, &arguments, error))
		return false;
	if (arguments.help) {
		pl_options_print_help(&pl_command_script, groups);
		return true;
	}
	if (!pl_input_open(&input, &arguments, notes, error) ||
	    !pl_line_options_check(&options, input.source->catalog, notes, error))
		return false;
	pl_input_note_top(input.source->catalog, options.top, notes);
	pl_buffer_init_fd(&out, STDOUT_FILENO, "standard output");
	pl_buffer_write_behind(&out);
	signal(SIGPIPE, SIG_IGN);

	g_autoptr(pl_sink) sink = pl_line_sink_new(&out, input.stream, &options);

	if (!pl_stream_run(input.stream, sink, error))
		return false;
	pl_input_note_summary(&input);
	return true;
}

const struct pl_command pl_command_script = {
	.name = "script",
	.usage = "[-i FILE] [OPTION...]",
	.summary = "Print the events and maps of a recording",
	.run = run,
};
