/* Filters on the records that BPF programs write: script events, and tracepoints that are copied into their rings. */
#pragma once

#include "bpf/asm.h"
#include "model/catalog.h"
#include "spec/filter.h"

/*
 * Sets *@code to the function keep(raw record, its size), which runs in the event's task and returns 0 to drop it;
 * or to NULL when the kernel has nothing to test. The record must be in map memory that holds at least
 * @event->fields->size bytes. What the kernel cannot decide is kept, and left to live/sample_filter.h.
 */
bool pl_filter_record_code(const struct pl_filter *filter, const struct pl_event *event, struct pl_asm **code,
			   GError **error);
