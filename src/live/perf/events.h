/*
 * The perf side of a live session: samples, tracepoints, and the side-band records that tell of tasks and mappings.
 * The order of calls is: init, (add to @samples), open, (run as a producer), clear.
 */
#pragma once

#include "live/config.h"
#include "live/perf/set.h"
#include "live/producer.h"

struct pl_perf_events {
	struct pl_producer producer;
	const struct pl_live_config *config;
	struct pl_perf_set samples;
	struct pl_perf_set sideband; /* has one event, from the open on */
	struct pl_synthetic synthetic;
	struct pl_hotplug *hotplug;
	GThread *warm_up;
	pid_t self;
	pid_t command;
	const char *command_name;
	u64 dropped_samples, unreported_task_records; /* known from the stop on */
	bool is_running;
};

void pl_perf_events_init(struct pl_perf_events *perf, const struct pl_live_config *config, struct pl_catalog *catalog,
			 struct pl_notes *notes);
void pl_perf_events_clear(struct pl_perf_events *perf);

/* Call when the catalog has every other event. @command is the held-back child, or 0. Its name is borrowed. */
bool pl_perf_events_open(struct pl_perf_events *perf, pid_t command, const char *command_name, GError **error);
/* The size of all its rings together. */
u64 pl_perf_events_ring_bytes(const struct pl_perf_events *perf);
