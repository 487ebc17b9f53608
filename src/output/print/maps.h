/* Prints maps from their rows, which model/map_rows.h describes: as tables and bars, or as one line of JSON each. */
#pragma once

#include "output/print/printer.h"

/* Starts with the first three set, and the rest zeroed. */
struct pl_map_printer {
	struct pl_printer printer;
	bool is_json;
	u64 top;		     /* rows to show of each map; 0 for all */
	const struct pl_event *open; /* the map that has more rows to come: nothing else may be printed meanwhile */
	/* Private. */
	bool is_keyed;
	u64 rows;
	u64 next_row;
	u64 shown;
	u64 dropped;
};

/* Takes any sample of PL_ROLE_MAP. */
void pl_map_print_row(struct pl_map_printer *maps, const struct pl_sample *sample);
/* Ends the open map, if there is one, and says how many of its rows were not shown. */
void pl_map_print_end(struct pl_map_printer *maps);
