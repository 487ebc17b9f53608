/*
 * Prints the fields of many events, as printer.h would, but faster: each event's labels are escaped only once, and
 * plain integers take a short cut.
 */
#pragma once

#include "output/print/printer.h"

struct pl_event_fields *pl_event_fields_new(const struct pl_catalog *catalog, const struct pl_syntax *syntax);
void pl_event_fields_free(struct pl_event_fields *cache);

/* As text, ": EVENT: a=1 b=2". As JSON, {"a":1,"b":2}. */
void pl_event_fields_print(struct pl_event_fields *cache, struct pl_printer *printer, const struct pl_sample *sample);
