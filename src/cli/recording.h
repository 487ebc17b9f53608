/* Copies a live session's records, undecoded, into a perf.data or into the flight recorder. */
#pragma once

#include "cli/options.h"
#include "live/session.h"
#include "perfdata/flight.h"
#include "perfdata/writer.h"

/* Starts zeroed, as the settings of pl_recording_options. */
struct pl_recording {
	struct pl_writer_options file;
	struct pl_flight_options flight;
	bool quiet;
	bool has_top; /* --top was given */
};

/* -o -z -q --max-size --switch-output --switch-max-files --flight --max-snapshots --snapshot-gap */
extern const struct pl_option pl_recording_options[];

/* Checks the options, and sets in @config what a recording needs. Call it before the session is made. */
bool pl_recording_settle(struct pl_recording *recording, struct pl_live_config *config, GError **error);
/* Starts @session, which must be prepared, and reads it to its end. */
bool pl_recording_run(const struct pl_recording *recording, struct pl_session *session, struct pl_notes *notes,
		      GError **error);
