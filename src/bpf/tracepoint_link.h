/* Runs a BPF program on one of the tracepoints that perf knows, with the tracepoint's record as its context. */
#pragma once

#include "kernel/tracefs.h"

/* What such a program must return. A 0 would hide the hit from every other tool that watches the tracepoint. */
#define PL_TRACEPOINT_PASS 1

/*
 * Returns a descriptor that keeps @program attached, or -1. The error is a PL_ERROR_SCRIPT when the program reads past
 * the record.
 */
int pl_tracepoint_link(struct pl_tracefs *tracefs, const char *system, const char *name, int program, GError **error);
