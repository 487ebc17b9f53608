/* What a value of --format must be able to print. lines.c has the table of them. */
#pragma once

#include "output/print/map_row.h"

struct pl_line_printer {
	struct pl_printer printer;
	struct pl_event_fields *fields;
	struct pl_buffer stacks; /* for text: those that stand below the line */
	/* For text: the start of the last line, up to the fraction of its second, which the next most often shares. */
	struct pl_buffer start;
	struct pl_task task;
	u32 cpu;
	u64 second; /* when that second began, on the events' clock */
};

struct pl_line_format {
	const char *name;
	const struct pl_syntax *syntax;
	const struct pl_map_format *maps;
	/* Takes every item but a map's row, and ignores those that it does not show. */
	void (*item)(struct pl_line_printer *lines, const struct pl_item *item);
	void (*summary)(struct pl_printer *printer, const struct pl_summary *summary); /* optional */
};

void pl_print_text_item(struct pl_line_printer *lines, const struct pl_item *item);
