/* What stays the same in the text lines of one event, worked out once: its name, and how to print each field. */
#pragma once

#include "output/printer.h"

struct pl_line_plan;

struct pl_line_plan *pl_line_plan_new(const struct pl_event *event);
void pl_line_plan_free(struct pl_line_plan *plan);

/* ": EVENT:", and then " a=1 b=2" if the sample has fields. */
void pl_line_plan_print(const struct pl_line_plan *plan, struct pl_printer *printer, const struct pl_sample *sample);
