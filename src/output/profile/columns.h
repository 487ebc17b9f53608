/* The columns of a report's table: what a cell holds, and how it is written. */
#pragma once

#include "output/profile/labels.h"

const char *pl_column_heading(enum pl_report_column column);
/* The cell of @frame in @stack. The text may be in @room. */
const char *pl_column_cell(enum pl_report_column column, const struct pl_weighted_stack *stack,
			   const struct pl_frame *frame, GString *room, enum pl_call_kind *kind);
/* Such a @cell for people. The caller frees it. */
char *pl_column_text(enum pl_report_column column, const struct pl_call_name *cell);
/* The same as members of a JSON object, each after a comma. */
void pl_column_put_json(struct pl_buffer *out, enum pl_report_column column, const struct pl_call_name *cell);
