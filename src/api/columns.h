/*
 * The events of one class as columns. A number is stored as itself. Any other value is stored as a u32 that counts
 * into the column's list of distinct values, which are kept as JSON.
 */
#pragma once

#include "output/print/printer.h"

#define PL_MAX_COLUMNS 16384

struct pl_columns;

/* @wanted ends with NULL, and is NULL for every column. */
struct pl_columns *pl_columns_new(struct pl_stream *stream, const struct pl_event *event, const char *const *wanted,
				  GError **error);
/* Takes NULL too. */
void pl_columns_free(struct pl_columns *table);

/* Returns about how many bytes the row took. */
size_t pl_columns_add(struct pl_columns *table, const struct pl_item *item);
/*
 * Empties the table, and appends to @out where its rows went: {"rows": N, "columns": [...]}. A column has a "name",
 * a "type" (NumPy's name, "text", "raw" or "stack"), "is_list", and the "address" of its data, for the caller to
 * g_aligned_free(). It also has either "values", or the "count" of numbers in each row.
 */
void pl_columns_take(struct pl_columns *table, struct pl_buffer *out);
