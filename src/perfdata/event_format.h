/* Describes a typed event as a tracepoint, so that stock perf shows its fields by name. */
#pragma once

#include "perfdata/format.h"

/* The bytes that every tracepoint's raw record starts with. The first two are the tracepoint's id. */
#define PL_COMMON_FIELDS_SIZE 8

/* Whether the event has a type of its own that leaves room for those. */
bool pl_event_fits_tracepoint(const struct pl_event *event);
void pl_event_format_put(struct pl_buffer *out, const struct pl_event *event, u32 id);
