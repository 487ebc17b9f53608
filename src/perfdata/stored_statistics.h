/* A run's statistics as a recording holds them: see docs/perf-data.md. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* @statistics is an array of struct pl_statistic. */
void pl_statistics_put(struct pl_buffer *out, const GArray *statistics);
/* Replaces what @statistics and @texts hold. False when the bytes are damaged. */
bool pl_statistics_take(struct pl_cursor *cursor, GArray *statistics, GStringChunk *texts);
