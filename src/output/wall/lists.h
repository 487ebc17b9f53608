/* The two lists of a wall-clock report, as text or as JSON Lines without the summary. */
#pragma once

#include "output/print/lines.h"
#include "output/wall/history.h"

/* Each thread's time in each state. */
void pl_put_thread_times(struct pl_buffer *out, const struct pl_history *history, enum pl_format format);
/* The critical path, as ranked causes. Fails when there is nothing to explain. */
bool pl_put_causes(struct pl_buffer *out, const struct pl_history *history, enum pl_format format, GError **error);
