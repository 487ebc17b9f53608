/* TRACING_DATA, the part of a perf.data that holds the tracepoints' formats. */
#pragma once

#include "base/cursor.h"
#include "perfdata/format.h"

/* @attrs has each event's attr as it is stored: every tracepoint among them gets a format. */
void pl_tracing_data_put(struct pl_buffer *out, const struct pl_catalog *catalog, const struct perf_event_attr *attrs);
/* Gives the catalog's tracepoints their fields, and a name where they have none. */
bool pl_tracing_data_take(struct pl_cursor *cursor, struct pl_catalog *catalog, GError **error);
