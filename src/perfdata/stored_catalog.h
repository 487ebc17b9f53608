/* The whole catalog as a recording of ours holds it: what perf's header says, and the types and roles that it cannot.
 */
#pragma once

#include "base/cursor.h"
#include "perfdata/format.h"

void pl_catalog_put(struct pl_buffer *out, const struct pl_catalog *catalog);
struct pl_catalog *pl_catalog_take(struct pl_cursor *cursor, GError **error);

/* Adds an event from a file, within the limits. It takes @id_count ids from @ids. */
struct pl_event *pl_catalog_add_stored(struct pl_catalog *catalog, const char *name, const struct perf_event_attr *attr,
				       struct pl_cursor *ids, u64 id_count, GError **error);
