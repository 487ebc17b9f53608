/* probelet trace: system calls and other events on one timeline; live, into a recording, or from one. */
#include <unistd.h>

#include "base/outfile.h"
#include "cli/input.h"
#include "cli/recording.h"
#include "cli/trace_options.h"
#include "perfdata/reader.h"
#include "stream/call_trees.h"
#include "stream/statistics.h"
#include "systrace/live/function_counts.h"
#include "systrace/output/trace.h"
#include "cli/line_options.h"

/* Gives a session that is ready to start. */
static struct pl_session *prepare(struct pl_trace_settings *settings, char **command, struct pl_notes *notes,
				  GError **error)
{
	g_autoptr(pl_session) session = pl_live_options_open(&settings->live, command, notes, error);
	struct pl_syscall_trace *syscalls = settings->no_syscalls ? NULL : &settings->syscalls;

	if (!session || (syscalls && !pl_syscall_trace_add(syscalls, session, &settings->live.config, error)) ||
	    !pl_session_prepare(session, error) || (syscalls && !pl_syscall_trace_start(syscalls, error)))
		return NULL;
	return g_steal_pointer(&session);
}

struct live_trace {
	const struct pl_trace_settings *settings;
	struct pl_session *session;
};

static void add_kernel_counts(void *data, struct pl_call_counts *syscalls, struct pl_function_counts *functions)
{
	const struct live_trace *live = data;

	if (!live->settings->no_syscalls)
		pl_syscall_trace_read_counts(&live->settings->syscalls, syscalls);
	if (live->settings->live.config.counts_calls)
		pl_function_counts_read(functions, pl_session_scripts(live->session));
}

/* @session is NULL for a recording. */
static bool print(struct pl_trace_settings *settings, struct pl_session *session, struct pl_stream *stream,
		  struct pl_outfile *file, GError **error)
{
	bool is_terminal = isatty(file->out.fd);
	const char *no_colour = g_getenv("NO_COLOR");
	struct live_trace live = { settings, session };
	const struct pl_trace_options options = {
		.text = settings->text,
		.selection = &settings->syscalls.selection,
		.functions = settings->input ? settings->functions : NULL,
		.depth = settings->depth ?: G_MAXUINT32,
		.no_syscalls = settings->no_syscalls,
		.hide_calls = settings->summary_only,
		.with_counts = settings->summary_only || settings->with_summary,
		.colour = is_terminal && !(no_colour && *no_colour) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
		.is_watched = is_terminal && !settings->input,
		.add_counts = session ? add_kernel_counts : NULL,
		.data = &live,
	};
	g_autoptr(pl_sink) sink = pl_trace_sink_new(&file->out, stream, &options);

	if (!pl_stream_run(stream, sink, error))
		return false;
	return pl_outfile_publish(file, error);
}

static bool trace_live(struct pl_trace_settings *settings, char **command, struct pl_outfile *file,
		       struct pl_notes *notes, int *status, GError **error)
{
	g_autoptr(pl_session) session = prepare(settings, command, notes, error);

	if (!session)
		return false;

	g_autoptr(pl_stream) stream = pl_stream_new(pl_session_source(session), notes);

	if (!pl_line_options_check(&settings->text, stream->catalog, notes, error) ||
	    !pl_session_start(session, error) || !pl_outfile_publish(file, error) ||
	    !print(settings, session, stream, file, error))
		return false;
	*status = pl_session_finish(session);
	return true;
}

static bool has_id(const GArray *ids, pid_t id)
{
	for (guint i = 0; ids && i < ids->len; i++)
		if (g_array_index(ids, pid_t, i) == id)
			return true;
	return false;
}

static bool is_of_given_task(void *data, const struct pl_item *item)
{
	const struct pl_live_options *live = data;

	return has_id(live->pids, item->sample.pid) || has_id(live->tids, item->sample.tid);
}

static bool has_system_calls(const struct pl_catalog *catalog)
{
	for (u32 i = 0; i < catalog->events->len; i++)
		if (pl_trace_event_of(pl_catalog_event(catalog, i)) != PL_TRACE_OTHER)
			return true;
	return false;
}

static bool trace_recording(struct pl_trace_settings *settings, struct pl_outfile *file, struct pl_notes *notes,
			    GError **error)
{
	if (!pl_check_not_input(settings->input, file->path, "the recording", error))
		return false;

	g_autoptr(pl_source) source = pl_perfdata_open(settings->input, notes, error);

	if (!source || !pl_trace_settings_check_recording(settings, source->catalog, error))
		return false;
	if (!settings->no_syscalls && !has_system_calls(source->catalog) &&
	    !pl_catalog_has_calls(source->catalog, NULL))
		pl_note(notes, "%s has no system calls from 'probelet trace record', so its events print by field",
			settings->input);

	g_autoptr(pl_stream) stream = pl_stream_new(source, notes);

	stream->keep = settings->live.pids || settings->live.tids ? is_of_given_task : NULL;
	stream->keeps_some_tasks = settings->live.tids;
	stream->keep_data = &settings->live;
	pl_input_note_top(source->catalog, settings->live.config.top, notes);
	if (!pl_line_options_check(&settings->text, stream->catalog, notes, error) ||
	    !print(settings, NULL, stream, file, error))
		return false;
	pl_statistics_say(stream->summary.statistics, notes);
	return true;
}

static bool trace_record(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	static const struct pl_command command = { "trace record", "[OPTION...] [COMMAND...]",
						   "Save a trace in a perf.data file, for 'probelet trace -i'", NULL };
	g_autoptr(pl_trace_settings) settings = g_new0(struct pl_trace_settings, 1);
	struct pl_recording recording = { 0 };
	const struct pl_option_group groups[] = {
		{ "Events", pl_trace_call_options, settings },
		{ "Target", pl_target_options, &settings->live },
		{ "Output", pl_recording_options, &recording },
		{ "Scripts and buffers", pl_script_options, &settings->live },
		{ 0 },
	};
	struct pl_arguments arguments;

	argv[0] = (char *)command.name;
	if (!pl_options_parse(argc, argv, groups, false, &arguments, error))
		return false;
	if (arguments.help) {
		pl_options_print_help(&command, groups);
		return true;
	}
	if (!pl_trace_settings_settle(settings, arguments.rest, error) ||
	    !pl_trace_settings_check_recordable(settings, error) ||
	    !pl_recording_settle(&recording, &settings->live.config, error))
		return false;

	g_autoptr(pl_session) session = prepare(settings, arguments.rest, notes, error);

	if (!session || !pl_recording_run(&recording, session, notes, error))
		return false;
	*status = pl_session_finish(session);
	return true;
}

static bool trace(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	if (argc > 1 && g_str_equal(argv[1], "record"))
		return trace_record(argc - 1, argv + 1, notes, status, error);

	g_autoptr(pl_trace_settings) settings = g_new0(struct pl_trace_settings, 1);
	const struct pl_option_group groups[] = {
		{ "Events", pl_trace_call_options, settings },
		{ "Output", pl_trace_print_options, settings },
		{ "Times and intervals", pl_line_option_table, &settings->text },
		{ "Target", pl_target_options, &settings->live },
		{ "Scripts and buffers", pl_script_options, &settings->live },
		{ 0 },
	};
	struct pl_arguments arguments;

	if (!pl_options_parse(argc, argv, groups, false, &arguments, error))
		return false;
	if (arguments.help) {
		pl_options_print_help(&pl_command_trace, groups);
		return true;
	}
	pl_trace_settings_note_unused(settings, notes);
	if (!pl_trace_settings_settle(settings, arguments.rest, error))
		return false;
	settings->text.top = settings->live.config.top;
	settings->live.config.output = settings->input ? NULL : settings->output;

	g_autoptr(pl_outfile) file =
		pl_outfile_open(settings->output ?: "-", PL_PRIVATE_MODE, PL_EXISTING_REPLACE, error);

	if (!file)
		return false;
	if (settings->input)
		return trace_recording(settings, file, notes, error);
	return trace_live(settings, arguments.rest, file, notes, status, error);
}

const struct pl_command pl_command_trace = {
	"trace",
	"[record] [OPTION...] [COMMAND...]",
	"Print system calls, with scripts' events in line",
	trace,
};
