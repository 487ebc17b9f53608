/* The fast way to print the fields of many events: names are escaped once, and plain integers take a short cut. */
#pragma once

#include "output/print/printer.h"

struct pl_plans *pl_plans_new(const struct pl_catalog *catalog, bool is_json);
void pl_plans_free(struct pl_plans *plans);

/* As text, ": EVENT: a=1 b=2". As JSON, {"a":1,"b":2}. */
void pl_plans_print(struct pl_plans *plans, struct pl_printer *printer, const struct pl_sample *sample);
