/*
 * The first use of some kernel facilities waits out a grace period, and spares later uses that. A thread of its own
 * does the waiting, while scripts are compiled and loaded. One that fails does no harm.
 */
#pragma once

#include "base/types.h"

/* The first perf event on any task waits. The effect lasts for a second after it is closed. */
GThread *pl_warm_up_perf(void);
/* A tracepoint's first user waits when any tracepoint has just lost its last, as right after another run. */
GThread *pl_warm_up_tracepoints(void);
/* Waits for the thread, and lets go of what it holds. */
void pl_warm_up_end(GThread *warm_up);
