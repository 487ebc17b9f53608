/*
 * The event loop of a live session. It waits, polls the producers, gives what has arrived as one round of the merge,
 * and waits again, until the target ends or someone stops the run.
 */
#pragma once

#include "kernel/child.h"
#include "live/config.h"
#include "live/producer.h"
#include "live/sample_filter.h"
#include "stream/source.h"

struct pl_holds;
struct pl_loop;
struct pl_unwinding;

/* Hears of @count calls of snapshot() or requests, the first at @time, before the loop gives any later record. */
typedef void (*pl_snapshot_fn)(void *data, u64 time, u64 count);
/* Appends its own counts to @statistics, once the producers have stopped. */
typedef void (*pl_stop_fn)(void *data, GArray *statistics);

/* How a run went. */
struct pl_loop_outcome {
	bool was_started;
	bool was_stopped; /* by the timeout, a script or the caller */
	guint targets_gone;
	u64 start_time;
	u64 lost;
	u64 throttled;
	GArray *statistics; /* struct pl_statistic; at most a second old */
};

/* The loop borrows all of these. @child may be NULL. */
struct pl_loop *pl_loop_new(const struct pl_live_config *config, const struct pl_catalog *catalog,
			    struct pl_child *child, struct pl_sample_filters *filters, struct pl_notes *notes);
void pl_loop_free(struct pl_loop *loop);

/* Once, when they are ready to start. They start in this order, and stop in reverse. */
void pl_loop_set_producers(struct pl_loop *loop, struct pl_producer *const *producers, guint count);
/* All records then pass through @unwinding, which the loop borrows. */
void pl_loop_set_unwinding(struct pl_loop *loop, struct pl_unwinding *unwinding);
/* The same for @holds, which comes after the unwinding and the filters. */
void pl_loop_set_holds(struct pl_loop *loop, struct pl_holds *holds);
void pl_loop_on_snapshot(struct pl_loop *loop, pl_snapshot_fn on_snapshot, void *data);
void pl_loop_on_stop(struct pl_loop *loop, pl_stop_fn on_stop, void *data);

/* These are as their namesakes in live/session.h and struct pl_source. */
bool pl_loop_start(struct pl_loop *loop, GError **error);
void pl_loop_stop(struct pl_loop *loop);
enum pl_next pl_loop_next(struct pl_loop *loop, const struct perf_event_header **record, GError **error);
int pl_loop_fd(struct pl_loop *loop, GError **error);
const GArray *pl_loop_count(struct pl_loop *loop);
u64 pl_loop_reached(const struct pl_loop *loop);

const struct pl_loop_outcome *pl_loop_outcome(const struct pl_loop *loop);
