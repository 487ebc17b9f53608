/*
 * Draws each process from its fork to the end of its last thread, under its command line. Perf's records have no
 * command lines, so those come from events that have them, and from the recorder's own.
 */
#pragma once

#include "output/timeline/writer.h"

struct pl_lifetimes;

/* Borrows both. When @stream selects events, only the processes that have some are drawn. */
struct pl_lifetimes *pl_lifetimes_new(struct pl_timeline_writer *writer, struct pl_stream *stream);
void pl_lifetimes_free(struct pl_lifetimes *lifetimes);

/* Takes every item. */
void pl_lifetimes_feed(struct pl_lifetimes *lifetimes, const struct pl_item *item);
/* After the exec that it belongs to. @line is untrusted bytes. */
void pl_lifetimes_set_command_line(struct pl_lifetimes *lifetimes, s32 pid, const char *line, size_t length);
/* Draws the processes that have not ended. */
void pl_lifetimes_finish(struct pl_lifetimes *lifetimes);
