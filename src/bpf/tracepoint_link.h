/* Runs a BPF program on one of the tracepoints that perf knows, with the tracepoint's record as its context. */
#pragma once

#include "kernel/tracefs.h"

/*
 * Returns a descriptor that keeps @program attached, or -1. The error is a PL_ERROR_SCRIPT when the program reads past
 * the record. The program must return 1, since a 0 hides the hit from every other tool.
 */
int pl_tracepoint_link(struct pl_tracefs *tracefs, const char *system, const char *name, int program, GError **error);
