/*
 * The step of a live run behind hold_events(). All records pass through it in order of time, and leave in that order.
 * It drops an event only when the mark that ends its hold says so: any hold that ends otherwise is kept, and counted.
 */
#pragma once

#include "model/catalog.h"

struct pl_holds;

/* Once @catalog is complete. */
struct pl_holds *pl_holds_new(const struct pl_catalog *catalog);
void pl_holds_free(struct pl_holds *holds);

/* Once pl_holds_next() has no more. Returns whether @record goes on at once. If not, it is copied or was a mark. */
bool pl_holds_take(struct pl_holds *holds, const struct perf_event_header *record);
/* The oldest record, if it need wait no longer. It stays valid until the next of these two calls. */
const struct perf_event_header *pl_holds_next(struct pl_holds *holds);

/* Says that every record up to @time has been taken. */
void pl_holds_reach(struct pl_holds *holds, u64 time);
/* Says that no more will come. */
void pl_holds_finish(struct pl_holds *holds);
/* The time up to which every record has left. */
u64 pl_holds_reached(const struct pl_holds *holds);

/* How many of @event's samples were dropped since the last call. */
u64 pl_holds_take_count(struct pl_holds *holds, const struct pl_event *event);
/* Appends struct pl_statistic. */
void pl_holds_count(const struct pl_holds *holds, GArray *statistics);
