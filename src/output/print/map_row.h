/* One row of a map, read from the sample that model/map_rows.h describes, and how a format prints such rows. */
#pragma once

#include "model/map_rows.h"
#include "output/print/histogram.h"
#include "output/print/printer.h"

struct pl_map_row {
	enum pl_map_kind kind;
	struct pl_value key; /* without a type where the map has none */
	struct pl_value value;
	struct pl_histogram histogram;
	enum pl_hint unit; /* of its values; may be none */
	u64 number;
	u64 rows, dropped; /* of the whole map */
	u64 time;
	u64 elapsed; /* since the run began; 0 unless it has an --interval */
	/* Set by a comparison with the dump before. */
	u64 period;		   /* since that dump; 0 when it is not known */
	__int128 growth;	   /* of a COUNTS row's value, or of another aggregate's number of values */
	bool lacks_min, lacks_max; /* of a STATS row that stands for a change */
};

/* The map that is being printed. */
struct pl_open_map {
	const char *name;	/* as the script has it */
	const char *whole_name; /* "SCRIPT:NAME" if another script has a map of that name; else NULL */
	bool is_keyed;
	u64 rows, dropped;
	u64 shown;	/* rows so far */
	bool is_timed;	/* it is one of a series of dumps */
	bool is_change; /* it gives what has changed, and not the totals */
	bool has_rates;
};

struct pl_map_format {
	/* Optional: once before all the timed maps of a dump. */
	void (*dump)(struct pl_printer *printer, const struct pl_open_map *map, const struct pl_map_row *first);
	void (*start)(struct pl_printer *printer, const struct pl_open_map *map, const struct pl_map_row *first);
	void (*row)(struct pl_printer *printer, const struct pl_open_map *map, const struct pl_map_row *row);
	void (*end)(struct pl_printer *printer, const struct pl_open_map *map);
};

/* Tables and bars; and one line of JSON for each map. */
extern const struct pl_map_format pl_maps_as_text, pl_maps_as_json;

#define PL_STATS_COLUMNS 5
extern const char *const pl_stats_names[PL_STATS_COLUMNS];

/* Whether @event's samples are the rows of a map, and not the stacks that their keys name. */
bool pl_event_is_map(const struct pl_event *event);
bool pl_catalog_has_maps(const struct pl_catalog *catalog);

/* Returns false for a sample that is no such row. */
bool pl_map_row_read(const struct pl_sample *sample, struct pl_map_row *row);
bool pl_map_row_is_histogram(const struct pl_map_row *row);
/* Of a STATS row: the number called @name, or @none where there were no values to give it. */
void pl_map_row_put_statistic(struct pl_buffer *out, const struct pl_map_row *row, const char *name, const char *none,
			      bool with_unit);

static inline u64 pl_open_map_omitted(const struct pl_open_map *map)
{
	return map->is_keyed ? map->rows - map->shown : 0;
}
