/* Perf events that share one ring for each CPU. Each is opened on every CPU, for every task of the target. */
#pragma once

#include <sys/types.h>

#include "live/perf/ring.h"
#include "live/synthetic.h"

#define PL_EVERY_TASK (-1)

struct pl_event_spec;
struct pl_sample_filters;

struct pl_perf_event {
	struct pl_event *event;
	const struct pl_event_spec *spec; /* NULL for the side-band event */
	struct pl_perf_event *leader;
	int cgroup_fd; /* or -1 */
	int latest_fd; /* borrowed from the instance that was opened last */
};

struct pl_perf_instance {
	const struct pl_perf_event *event;
	int fd;
	int cpu;
};

struct pl_perf_set {
	struct pl_catalog *catalog;
	struct pl_notes *notes;
	GPtrArray *events;		   /* struct pl_perf_event */
	GPtrArray *rings;		   /* struct pl_perf_ring */
	GArray *instances;		   /* struct pl_perf_instance */
	struct pl_sample_filters *filters; /* may be NULL */
	u64 read_format;		   /* kept out of the catalog, since perf wants one for all events */
	bool is_catalogued;
};

void pl_perf_set_init(struct pl_perf_set *set, struct pl_catalog *catalog, struct pl_notes *notes);
void pl_perf_set_clear(struct pl_perf_set *set);

/* Adds the event to the catalog too. */
struct pl_perf_event *pl_perf_set_add(struct pl_perf_set *set, const char *name, const struct perf_event_attr *attr);

/* Opens every event for @task on the CPU of @ring. A task that has gone is no error. */
bool pl_perf_set_open(struct pl_perf_set *set, pid_t task, struct pl_perf_ring *ring, GError **error);
/* Closes the events on the CPU of @ring, and adds up what they lost. */
void pl_perf_set_close(struct pl_perf_set *set, struct pl_perf_ring *ring);
/* Lists the ids of what is open. Whatever is opened later takes one of those ids, and starts at once. */
bool pl_perf_set_catalogue(struct pl_perf_set *set, GError **error);

void pl_perf_set_enable(struct pl_perf_set *set);
void pl_perf_set_disable(struct pl_perf_set *set);

/* The kernel reports a loss only with the next record. This is how many it has yet to report, once disabled. */
u64 pl_perf_set_unreported(const struct pl_perf_set *set, const struct pl_perf_ring *ring);
