/* A map as one line of JSON. */
#include "output/print/map_row.h"
#include "output/print/hints.h"

static const char *const kind_names[PL_MAP_KIND_COUNT] = {
	[PL_MAP_KIND_HASH] = "hash", [PL_MAP_KIND_COUNTS] = "counts",	 [PL_MAP_KIND_STATS] = "stats",
	[PL_MAP_KIND_HIST] = "hist", [PL_MAP_KIND_LINEAR_HIST] = "hist", [PL_MAP_KIND_FINE_HIST] = "hist",
};

static void print_times(struct pl_printer *printer, const struct pl_open_map *map, const struct pl_map_row *first)
{
	pl_put_format(printer->out, ",\"time\":%" PRIu64, first->time);
	pl_print_json_wall_time(printer, first->time);
	if (first->elapsed)
		pl_put_format(printer->out, ",\"elapsed\":%" PRIu64, first->elapsed);
	if (map->is_change && first->period)
		pl_put_format(printer->out, ",\"since\":%" PRIu64, first->time - first->period);
}

static void print_start(struct pl_printer *printer, const struct pl_open_map *map, const struct pl_map_row *first)
{
	struct pl_buffer *out = printer->out;

	pl_put_text(out, "{\"type\":\"map\",\"name\":");
	pl_put_json_text(out, map->name);
	if (map->whole_name) {
		pl_put_text(out, ",\"script\":");
		pl_put_json_string(out, map->whole_name, MAX(map->name - map->whole_name, 1) - 1);
	}
	pl_put_format(out, ",\"kind\":\"%s\"", kind_names[first->kind]);
	if (map->is_timed)
		print_times(printer, map, first);
	if (first->unit)
		pl_put_text(out, first->unit == PL_HINT_SIZE ? ",\"unit\":\"bytes\"" : ",\"unit\":\"ns\"");
	if (map->is_keyed)
		pl_put_text(out, ",\"entries\":[");
}

/* A map without keys has one row, whose members go into the map's own object. */
static void print_row(struct pl_printer *printer, const struct pl_open_map *map, const struct pl_map_row *row)
{
	struct pl_buffer *out = printer->out;
	struct pl_buffer stacks = {};
	struct pl_printer own = *printer;

	own.aside = &stacks;
	if (row->key.type) {
		pl_put_text(out, map->shown ? ",{\"key\":" : "{\"key\":");
		pl_print_json_value(&own, &row->key);
	}
	if (pl_map_row_is_histogram(row)) {
		pl_put_text(out, ",\"buckets\":");
		pl_histogram_put_json(out, &row->histogram);
	} else if (row->kind == PL_MAP_KIND_STATS) {
		for (size_t i = 0; i < PL_STATS_COLUMNS; i++) {
			pl_put_char(out, ',');
			pl_put_label(out, pl_stats_names[i], &pl_json_syntax);
			pl_map_row_put_statistic(out, row, pl_stats_names[i], "null", false);
		}
	} else {
		pl_put_text(out, ",\"value\":");
		pl_print_json_value(&own, &row->value);
	}
	pl_print_stacks_aside(&own, &pl_json_syntax);
	if (row->key.type)
		pl_put_char(out, '}');
}

static void print_end(struct pl_printer *printer, const struct pl_open_map *map)
{
	struct pl_buffer *out = printer->out;

	if (map->is_keyed)
		pl_put_char(out, ']');
	if (pl_open_map_omitted(map))
		pl_put_format(out, ",\"omitted\":%" PRIu64, pl_open_map_omitted(map));
	if (map->dropped)
		pl_put_format(out, ",\"dropped\":%" PRIu64, map->dropped);
	pl_put_text(out, "}\n");
}

const struct pl_map_format pl_maps_as_json = { NULL, print_start, print_row, print_end };
