/*
 * The half of a live session that perf events make: samples, tracepoints, and the side-band records that tell of
 * tasks and mappings. The order of calls is: init, (add to @samples), open, start, (rounds), stop, (last round), clear.
 */
#pragma once

#include "live/config.h"
#include "live/perf/set.h"

struct pl_perf_events {
	const struct pl_live_config *config;
	struct pl_perf_set samples;
	struct pl_perf_set sideband; /* has one event, from the open on */
	struct pl_synthetic made;
	struct pl_hotplug *hotplug;
	GThread *warm_up;
	pid_t self;
	u64 sideband_lost;
};

void pl_perf_events_init(struct pl_perf_events *half, const struct pl_live_config *config, struct pl_catalog *catalog,
			 struct pl_notes *notes);
void pl_perf_events_clear(struct pl_perf_events *half);

/* Call when the catalog has every other event. @command is the held-back child, or 0. */
bool pl_perf_events_open(struct pl_perf_events *half, pid_t command, GError **error);
/* Appends its struct pl_feed pointers, and the descriptors that are readable when a round is due early. */
void pl_perf_events_feeds(struct pl_perf_events *half, GPtrArray *feeds, GArray *wake_fds);

/* Describes what already runs, and starts the events. Those of a command start by themselves, at its exec. */
void pl_perf_events_start(struct pl_perf_events *half, pid_t command, const char *command_name);
/* Queues the last counts for the last round. */
void pl_perf_events_stop(struct pl_perf_events *half);
