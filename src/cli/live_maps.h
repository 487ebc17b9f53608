/* The view of run --live: each map in a pane, with its rates, and the newest events below them. */
#pragma once

#include "cli/screen.h"
#include "output/print/lines.h"

/* At the end it gives the terminal back, and prints the maps' totals to @out. It borrows its arguments. */
struct pl_sink *pl_live_maps_new(struct pl_screen *screen, struct pl_buffer *out, struct pl_stream *stream,
				 const struct pl_line_options *options);
