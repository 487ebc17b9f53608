/* Gathers the rows of maps from a stream's samples, and has a format print them. */
#pragma once

#include "output/print/map_row.h"

/* Starts with the members up to @open set, and the rest zeroed. */
struct pl_map_printer {
	struct pl_printer printer;
	const struct pl_map_format *format;
	u64 top;	    /* rows to show of each map; 0 for all */
	bool shows_changes; /* since each map's last dump */
	bool shows_rates;
	bool hides_times;	     /* of the dumps */
	const struct pl_event *open; /* the map that has more rows to come: nothing else may be printed meanwhile */
	/* Private. */
	struct pl_open_map map;
	u64 next_row;
	u64 dump_time;
	GHashTable *histories; /* by event, where dumps are compared */
};

void pl_map_printer_clear(struct pl_map_printer *maps);
/* Takes any sample of PL_ROLE_MAP. */
void pl_map_print_row(struct pl_map_printer *maps, const struct pl_sample *sample);
/* Ends the open map, if there is one, and says how many of its rows were not shown. */
void pl_map_print_end(struct pl_map_printer *maps);
