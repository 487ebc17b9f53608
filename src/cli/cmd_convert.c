/* probelet convert: a recording in one of the formats of output/formats.h. */
#include <unistd.h>

#include "base/escape.h"
#include "base/outfile.h"
#include "cli/input.h"
#include "cli/progress.h"
#include "output/formats.h"
#include "stream/statistics.h"

#define MAX_FORMATS 16

struct settings {
	const char *paths[MAX_FORMATS]; /* by format */
	struct pl_ctf_options ctf_options;
	bool force;
	/* Once checked: the one that was given. */
	const struct pl_export_format *format;
	const char *path;
};

#define AT(member) offsetof(struct settings, member)

static const struct pl_option common_options[] = {
	{ "force", 'f', NULL, "replace the output if it exists", pl_set_flag, AT(force) },
	{ "all", 0, NULL, "in CTF, add comm, fork, exit and mmap records", pl_set_flag, AT(ctf_options.all) },
	{ "tod", 0, NULL, "in CTF, give times on the wall clock", pl_set_flag, AT(ctf_options.time_of_day) },
};

static const char *argument_of(const struct pl_export_format *format)
{
	return format->to_directory ? "DIR" : "FILE";
}

/* struct pl_option: one for each format, the common ones, and the zeroes that end a table. */
static GArray *list_options(void)
{
	GArray *options = g_array_new(true, true, sizeof(struct pl_option));

	for (size_t i = 0; pl_export_formats[i].option; i++) {
		const struct pl_export_format *format = &pl_export_formats[i];
		const struct pl_option option = {
			.name = format->option,
			.argument = argument_of(format),
			.help = format->help,
			.set = pl_set_text,
			.offset = AT(paths) + i * sizeof(char *),
		};

		g_assert(i < MAX_FORMATS);
		g_array_append_val(options, option);
	}
	return g_array_append_vals(options, common_options, G_N_ELEMENTS(common_options));
}

static bool choose_format(struct settings *settings, GError **error)
{
	g_autoptr(GPtrArray) spellings = g_ptr_array_new_with_free_func(g_free);
	unsigned int given = 0;

	for (size_t i = 0; pl_export_formats[i].option; i++) {
		const struct pl_export_format *format = &pl_export_formats[i];

		g_ptr_array_add(spellings, g_strdup_printf("--%s %s", format->option, argument_of(format)));
		if (settings->paths[i]) {
			settings->format = format;
			settings->path = settings->paths[i];
			given++;
		}
	}
	if (given == 1)
		return true;

	g_autofree char *choices = pl_join_with_and(spellings);

	pl_fail(error, PL_ERROR_USAGE, "give exactly one of %s", choices);
	return false;
}

static bool check_settings(struct settings *settings, GError **error)
{
	if (!choose_format(settings, error))
		return false;

	const struct pl_export_format *format = settings->format;

	if (!format->to_directory && (settings->ctf_options.all || settings->ctf_options.time_of_day))
		return pl_fail(error, PL_ERROR_USAGE, "--%s goes only with --to-ctf",
			       settings->ctf_options.all ? "all" : "tod");
	if (!*settings->path)
		return pl_fail(error, PL_ERROR_USAGE, "the name of the output is empty");
	if (format->binary_name && strcmp(settings->path, "-") == 0 && isatty(STDOUT_FILENO))
		return pl_fail(error, PL_ERROR_USAGE, "%s is binary; name a file, or redirect standard output",
			       format->binary_name);
	return true;
}

static bool convert_to_directory(const struct settings *settings, struct pl_stream *stream, GError **error)
{
	g_autoptr(pl_ctf_directory) directory =
		pl_ctf_directory_open(settings->path, stream->source->export_mode, settings->force, error);

	if (!directory)
		return false;

	g_autoptr(pl_sink) sink = settings->format->to_directory(directory, stream, &settings->ctf_options, error);

	if (!sink || !pl_run_with_progress(stream, sink, error))
		return false;
	return pl_ctf_directory_publish(directory, error);
}

static bool convert_to_file(const struct settings *settings, const struct pl_input *input, GError **error)
{
	const char *path = settings->path;

	if (!pl_check_not_input(input->path, path, "the recording", error))
		return false;

	g_autoptr(pl_outfile) file = pl_outfile_open(path, input->source->export_mode,
						     settings->force ? PL_EXISTING_REPLACE : PL_EXISTING_REFUSE, error);

	if (!file)
		return false;
	pl_buffer_write_behind(&file->out);

	g_autoptr(pl_sink) sink = settings->format->to_file(&file->out, input->stream);
	/* A progress bar would mix with output that goes to the same terminal. */
	bool is_written = isatty(file->out.fd) ? pl_stream_run(input->stream, sink, error)
					       : pl_run_with_progress(input->stream, sink, error);

	if (!is_written)
		return false;
	return pl_outfile_publish(file, error);
}

static bool convert(const struct settings *settings, const struct pl_input *input, GError **error)
{
	if (settings->format->to_directory)
		return convert_to_directory(settings, input->stream, error);
	return convert_to_file(settings, input, error);
}

static bool run(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	struct settings settings = {};
	g_auto(pl_input) input = {};
	g_autoptr(GArray) options = list_options();
	const struct pl_option_group groups[] = { { "Output", (struct pl_option *)options->data, &settings },
						  { "Input", pl_input_options, &input },
						  {} };
	struct pl_arguments arguments;

	if (!pl_options_parse(argc, argv, groups, true, &arguments, error))
		return false;
	if (arguments.help) {
		pl_options_print_help(&pl_command_convert, groups);
		return true;
	}
	if (!check_settings(&settings, error) || !pl_input_open(&input, &arguments, notes, error))
		return false;

	const char *path = settings.path;

	if (input.lines && settings.format->to_directory)
		pl_note_no_effect(notes, "--lines", "CTF has the addresses of a stack, and no names");
	if (!convert(&settings, &input, error)) {
		if (input.stream->summary.cut && g_error_matches(*error, PL_ERROR, PL_ERROR_DATA))
			pl_note(notes,
				"%s was not finished; 'probelet repair' keeps what is whole in a damaged recording",
				path);
		return false;
	}

	g_autofree char *account = pl_summary_text(&input.stream->summary);

	pl_note(notes, "wrote %s: %s", strcmp(path, "-") ? path : "standard output", account);
	pl_statistics_say(input.stream->summary.statistics, notes);
	return true;
}

const struct pl_command pl_command_convert = {
	.name = "convert",
	.usage = "[-i FILE] --to-FORMAT OUTPUT [OPTION...]",
	.summary = "Convert a recording to CTF, JSON, a timeline or a pprof profile",
	.run = run,
};
