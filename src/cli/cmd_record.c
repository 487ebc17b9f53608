/* probelet record: scripts' events, tracepoints and samples into one perf.data. */
#include "cli/live_options.h"
#include "cli/recording.h"

static bool record(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	g_auto(pl_live_options) live = { 0 };
	struct pl_recording recording = { 0 };
	const struct pl_option_group groups[] = {
		{ "Events", pl_event_options, &live },
		{ "Target", pl_target_options, &live },
		{ "Output", pl_recording_options, &recording },
		{ "Samples", pl_sampling_options, &live },
		{ "Scripts and buffers", pl_script_options, &live },
		{ 0 },
	};
	struct pl_arguments arguments;

	if (!pl_options_parse(argc, argv, groups, false, &arguments, error))
		return false;
	if (arguments.help) {
		pl_options_print_help(&pl_command_record, groups);
		return true;
	}
	if (!live.events && !pl_live_options_refuse_unknown(&live, error))
		return false;
	if (!pl_recording_settle(&recording, &live.config, error))
		return false;
	pl_last_event(&live.events);

	g_autoptr(pl_session) session = pl_live_options_open(&live, arguments.rest, notes, error);

	if (!session || !pl_session_prepare(session, error) || !pl_recording_run(&recording, session, notes, error))
		return false;
	*status = pl_session_finish(session);
	return true;
}

const struct pl_command pl_command_record = {
	"record",
	"[-e EVENT]... [OPTION...] [-- COMMAND...]",
	"Record scripts' events, tracepoints and samples in a perf.data file",
	record,
};
