/*
 * A cheaper way for the plain "syscalls" tracepoints of the command line: the system call dispatcher writes their
 * samples, as the kernel would have, into the shared rings. The kernel never skips that program.
 *
 * Other tracepoints stay with perf's rings. A program on one is skipped when it would interrupt another, which also
 * hides the hit from other tools, and it cannot fill in the record's flags.
 */
#pragma once

#include "live/bpf/scripts.h"
#include "live/perf/set.h"

/*
 * In a run that has no other use for @scripts, takes those events out of @samples, and does pl_scripts_load(). False
 * if there are none or that fails, and then both are as they were.
 */
bool pl_syscall_events_load(struct pl_scripts *scripts, struct pl_perf_set *samples);
