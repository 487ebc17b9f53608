/* probelet record: scripts' events, tracepoints and samples into one perf.data. */
#include "cli/live_options.h"
#include "cli/recording.h"
#include "live/wall.h"

static const struct pl_option wall_options[] = {
	{ "wall", 0, NULL, "account for each thread's time: running, waiting for a CPU, and blocked", pl_set_flag, 0 },
	{ 0 },
};

static bool prepare(struct pl_session *session, const struct pl_live_config *config, bool has_wall, GError **error)
{
	if (!has_wall)
		return pl_session_prepare(session, error);

	const struct pl_script *wall = pl_wall_add(session, config, error);

	return wall && pl_session_prepare(session, error) && pl_wall_set_up(wall, config, error);
}

static bool record(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	g_auto(pl_live_options) live = { 0 };
	struct pl_recording recording = { 0 };
	bool has_wall = false;
	const struct pl_option_group groups[] = {
		{ "Events", pl_event_options, &live },
		{ "Wall-clock time", wall_options, &has_wall },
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
	if (!has_wall)
		pl_last_event(&live.events);

	g_autoptr(pl_session) session = pl_live_options_open(&live, arguments.rest, notes, error);

	if (!session || !prepare(session, &live.config, has_wall, error) ||
	    !pl_recording_run(&recording, session, notes, error))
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
