/* Turns the signals that a live run may get into requests to its session. */
#pragma once

#include "live/config.h"

/*
 * SIGINT, SIGTERM and SIGHUP ask for a stop, and SIGUSR2 for a snapshot. SIGPIPE and SIGXFSZ become write errors.
 * A stop signal that comes seconds after the first kills, so that a blocked output cannot hold probelet for ever.
 */
const struct pl_live_requests *pl_take_over_signals(void);
