/* probelet top: the hottest functions of a target, as it runs. */
#include <unistd.h>

#include "base/clock.h"
#include "cli/live_options.h"
#include "cli/terminal.h"
#include "cli/top_tables.h"

/* Enough for the first rows of a table, and a quarter of what record would cost. Not 1000, the pace of many timers. */
#define DEFAULT_FREQUENCY 997
#define MIN_INTERVAL (10 * PL_MILLISECOND)

#define LIVE(member) offsetof(struct pl_live_options, member)
#define AT(member) offsetof(struct pl_top_options, member)

static const struct pl_option sample_options[] = {
	{ "freq", 'F', "HZ", "samples a second, or max; " G_STRINGIFY(DEFAULT_FREQUENCY) " by default",
	  pl_set_frequency, LIVE(config.sampling) },
	{ "mmap-pages", 'm', "SIZE", "each CPU's buffer: pages, or a size such as 64M", pl_set_ring_size,
	  LIVE(config.ring_size) },
	{ 0 },
};

static const struct pl_option table_options[] = {
	{ "interval", 'd', "SECONDS", "the time that each table covers; 1 by default", pl_set_seconds, AT(interval) },
	{ "sort", 's', "COLUMNS", "the table's columns, from command, file, symbol, line, thread, pid and cpu",
	  pl_set_report_columns, AT(table.columns) },
	{ "children", 'g', NULL, "count a sample for every function in its stack", pl_set_flag, AT(table.children) },
	{ "top", 0, "N", "give only the first N rows; 20 by default, or all that fit the screen", pl_set_count,
	  AT(table.max_rows) },
	{ "tod", 0, NULL, "give times as the time of day", pl_set_flag, AT(time_of_day) },
	{ 0 },
};

static bool watch(struct pl_session *session, const struct pl_top_options *options, struct pl_notes *notes,
		  GError **error)
{
	g_autoptr(pl_screen) screen = NULL;
	g_auto(pl_buffer) out = {};

	if (pl_terminal_is_usable()) {
		screen = pl_screen_open("top", session, error);
		if (!screen)
			return false;
	}
	if (!pl_session_prepare(session, error) || !pl_session_start(session, error))
		return false;
	pl_buffer_init_fd(&out, STDOUT_FILENO, "standard output");

	g_autoptr(pl_stream) stream = pl_stream_new(pl_session_source(session), notes);
	g_autoptr(pl_sink) sink = pl_top_tables_new(screen, &out, stream, session, options, error);

	return sink && pl_stream_run(stream, sink, error);
}

static bool top(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	g_auto(pl_live_options) live = { 0 };
	struct pl_top_options options = { .interval = PL_SECOND };
	const struct pl_option_group groups[] = {
		{ "Target", pl_target_options, &live },
		{ "Table", table_options, &options },
		{ "Events", pl_event_options, &live },
		{ "Samples", sample_options, &live },
		{ 0 },
	};
	struct pl_arguments arguments;

	if (!pl_options_parse(argc, argv, groups, false, &arguments, error))
		return false;
	if (arguments.help) {
		pl_options_print_help(&pl_command_top, groups);
		return true;
	}
	if (options.interval < MIN_INTERVAL)
		return pl_fail(error, PL_ERROR_USAGE, "--interval must be at least 0.01 seconds");
	if (!pl_last_event(&live.events)->text && !live.config.sampling.frequency)
		live.config.sampling.frequency = DEFAULT_FREQUENCY;
	live.config.stacks = options.table.children;
	options.table.lines = pl_report_has_column(&options.table.columns, PL_REPORT_LINE);

	g_autoptr(pl_session) session = pl_live_options_open(&live, arguments.rest, notes, error);

	if (!session || !watch(session, &options, notes, error))
		return false;
	*status = pl_session_finish(session);
	return true;
}

const struct pl_command pl_command_top = {
	"top",
	"[OPTION...] [-- COMMAND...]",
	"Show the hottest functions as they change",
	top,
};
