/* probelet convert: a recording as CTF, JSON, a timeline or a pprof profile. */
#include <unistd.h>

#include "base/outfile.h"
#include "cli/input.h"
#include "cli/progress.h"
#include "output/ctf/ctf.h"
#include "output/json/perf_json.h"
#include "output/timeline/perfetto.h"
#include "output/profile/pprof.h"

#define FILE_MODE 0666 /* less the umask, as in perf */

struct settings {
	const char *ctf;
	const char *json;
	const char *perfetto;
	const char *pprof;
	struct pl_ctf_options ctf_options;
	bool force;
};

#define AT(member) offsetof(struct settings, member)

static const struct pl_option options[] = {
	{ "to-ctf", 0, "DIR", "write a CTF 1.8 trace, for babeltrace", pl_set_text, AT(ctf) },
	{ "to-json", 0, "FILE", "write perf's JSON, with event names and fields", pl_set_text, AT(json) },
	{ "to-perfetto", 0, "FILE", "write a timeline, for Perfetto and Chromium", pl_set_text, AT(perfetto) },
	{ "to-pprof", 0, "FILE", "write a gzipped profile, for pprof", pl_set_text, AT(pprof) },
	{ "force", 'f', NULL, "replace the output if it exists", pl_set_flag, AT(force) },
	{ "all", 0, NULL, "in CTF, add comm, fork, exit and mmap records", pl_set_flag, AT(ctf_options.all) },
	{ "tod", 0, NULL, "in CTF, give times on the wall clock", pl_set_flag, AT(ctf_options.time_of_day) },
	{},
};

static bool check_settings(const struct settings *settings, GError **error)
{
	if (!!settings->ctf + !!settings->json + !!settings->perfetto + !!settings->pprof != 1)
		return pl_fail(
			error, PL_ERROR_USAGE,
			"give exactly one of --to-ctf DIR, --to-json FILE, --to-perfetto FILE and --to-pprof FILE");
	if (!settings->ctf && (settings->ctf_options.all || settings->ctf_options.time_of_day))
		return pl_fail(error, PL_ERROR_USAGE, "--%s goes only with --to-ctf",
			       settings->ctf_options.all ? "all" : "tod");
	if (!*(settings->ctf ?: settings->json ?: settings->perfetto ?: settings->pprof))
		return pl_fail(error, PL_ERROR_USAGE, "the name of the output is empty");
	if (!g_strcmp0(settings->pprof, "-") && isatty(STDOUT_FILENO))
		return pl_fail(error, PL_ERROR_USAGE, "a profile is binary; name a file, or redirect standard output");
	return true;
}

static bool convert_to_folder(const struct settings *settings, struct pl_stream *stream, GError **error)
{
	g_autoptr(pl_ctf_folder) folder = pl_ctf_folder_open(settings->ctf, FILE_MODE, settings->force, error);
	g_autoptr(pl_sink) sink = folder ? pl_ctf_sink_new(folder, stream, &settings->ctf_options, error) : NULL;

	return sink && pl_run_with_progress(stream, sink, error) && pl_ctf_folder_publish(folder, error);
}

static bool convert_to_file(const struct settings *settings, const char *path, const struct pl_input *input,
			    GError **error)
{
	if (pl_is_same_file(input->path, path))
		return pl_fail(error, PL_ERROR_USAGE, "%s is the recording itself; name another file for the output",
			       path);

	g_autoptr(pl_outfile) file =
		pl_outfile_open(path, FILE_MODE, settings->force ? PL_EXISTING_REPLACE : PL_EXISTING_REFUSE, error);

	if (!file)
		return false;
	pl_buffer_write_behind(&file->out);

	g_autoptr(pl_sink) sink = settings->json       ? pl_perf_json_sink_new(&file->out, input->stream)
				  : settings->perfetto ? pl_perfetto_sink_new(&file->out, input->stream)
						       : pl_pprof_sink_new(&file->out, input->stream);

	/* A bar would mix with output that goes to the same terminal. */
	return (isatty(file->out.fd) ? pl_stream_run : pl_run_with_progress)(input->stream, sink, error) &&
	       pl_outfile_publish(file, error);
}

static bool run(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	struct settings settings = {};
	g_auto(pl_input) input = {};
	const struct pl_option_group groups[] = { { "Output", options, &settings },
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

	const char *path = settings.ctf ?: settings.json ?: settings.perfetto ?: settings.pprof;

	if (settings.ctf ? !convert_to_folder(&settings, input.stream, error)
			 : !convert_to_file(&settings, path, &input, error)) {
		if (input.stream->summary.cut && g_error_matches(*error, PL_ERROR, PL_ERROR_DATA))
			pl_note(notes,
				"%s was not finished; 'probelet repair' keeps what is whole in a damaged recording",
				path);
		return false;
	}

	g_autofree char *account = pl_summary_text(&input.stream->summary);

	pl_note(notes, "wrote %s: %s", strcmp(path, "-") ? path : "standard output", account);
	return true;
}

const struct pl_command pl_command_convert = {
	.name = "convert",
	.usage = "[-i FILE] --to-FORMAT OUTPUT [OPTION...]",
	.summary = "Convert a recording to CTF, JSON, a timeline or a pprof profile",
	.run = run,
};
