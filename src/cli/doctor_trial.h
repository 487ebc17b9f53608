/* One of doctor's trials: an ordinary live session on the workload, which passes when the expected events arrive. */
#pragma once

#include "base/error.h"

#define PL_TRIAL_MAX_EVENTS 2

struct pl_trial {
	const char *event;   /* as -e takes it; or NULL, with @syscall */
	const char *syscall; /* the call to follow as "probelet trace" does */
	const char *filter;  /* these three may be NULL */
	const char *param;
	const char *clang;
	const char *expected[PL_TRIAL_MAX_EVENTS]; /* the names of events */
};

bool pl_trial_run(const struct pl_trial *trial, GError **error);
