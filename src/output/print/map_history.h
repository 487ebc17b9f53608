/* Compares each dump of a map with the one before, for --delta and for the rates of --live. */
#pragma once

#include "output/print/map_row.h"

struct pl_map_history;

struct pl_map_history *pl_map_history_new(void);
void pl_map_history_free(struct pl_map_history *history);

/* Copies a sample that pl_map_row_read() takes, as part of the next dump. */
void pl_map_history_add(struct pl_map_history *history, const struct pl_sample *sample);
/*
 * Ends that dump, which has at least one sample, and returns its struct pl_map_row, each with its period and growth.
 * They are valid until the next call. As in a stream, a map without rows has one that stands for none.
 *
 * With @as_changes, it has only the rows that have changed, the largest change first. An aggregate's row then holds
 * the difference, and a HASH's its new value.
 */
const GArray *pl_map_history_compare(struct pl_map_history *history, bool as_changes);
