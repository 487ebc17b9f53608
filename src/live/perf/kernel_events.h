/* Adds the kernel's own events to a set: those that are sampled, and tracepoints. */
#pragma once

#include "kernel/tracefs.h"
#include "live/config.h"
#include "live/perf/set.h"

struct pl_event_spec;

struct pl_kernel_event_request {
	const struct pl_event_spec *spec; /* must outlive the set. A glob stands for every tracepoint that matches */
	enum pl_stack_method stack_method;
	const char *cgroup; /* may be NULL */
};

bool pl_kernel_events_add(struct pl_perf_set *set, const struct pl_live_config *config, struct pl_tracefs *tracefs,
			  const struct pl_kernel_event_request *request, GError **error);

/* Opens the event called @name once more, only to count. See pl_open_counter_fn. @command is the child, or 0. */
GArray *pl_kernel_events_open_counter(const struct pl_perf_set *set, const struct pl_target *target, pid_t command,
				      const char *name, GError **error);
