/* A map as a table, or as a histogram's bars. */
#include "output/print/map_row.h"
#include "output/print/hints.h"
#include "base/clock.h"

#define COLUMNS 12

static void put_name(struct pl_buffer *out, const struct pl_open_map *map)
{
	const char *name = map->whole_name ?: map->name;

	pl_put_escaped(out, name, strlen(name));
}

/* Appends @cell right-aligned, and empties it. */
static void put_cell(struct pl_buffer *out, struct pl_buffer *cell)
{
	pl_put_repeated(out, ' ', 2 + COLUMNS - MIN(cell->length, COLUMNS));
	pl_put(out, cell->data, cell->length);
	cell->length = 0;
}

static void print_key(struct pl_printer *printer, const struct pl_value *key)
{
	if (pl_type_is_compound(key->type))
		pl_print_members(printer, key, " ");
	else
		pl_print_value(printer, key);
}

/* The row's growth in a second. */
static void put_rate(struct pl_buffer *out, const struct pl_map_row *row)
{
	double rate = (double)row->growth * PL_SECOND / (double)row->period;

	if (row->kind == PL_MAP_KIND_COUNTS && row->unit)
		pl_put_quantity(out, (__int128)rate, row->unit);
	else
		pl_put_format(out, "%.*f", rate && ABS(rate) < 9.95 ? 1 : 0, rate);
	pl_put_text(out, "/s");
}

static void print_histogram(struct pl_printer *printer, const struct pl_open_map *map, const struct pl_map_row *row)
{
	struct pl_buffer *out = printer->out;

	if (row->key.type) {
		pl_put_char(out, '\n');
		put_name(out, map);
		pl_put_char(out, '[');
		print_key(printer, &row->key);
		pl_put_text(out, "]:\n");
	}
	pl_histogram_put(out, &row->histogram);
	if (map->has_rates) {
		pl_put_text(out, ", ");
		put_rate(out, row);
	}
	pl_put_char(out, '\n');
}

/* Numbers stand first, so that they line up whatever the key is. */
static void print_table_row(struct pl_printer *printer, const struct pl_open_map *map, const struct pl_map_row *row)
{
	struct pl_buffer *out = printer->out;
	bool is_number = pl_type_is_integer(row->value.type) && row->value.type->hint != PL_HINT_STACK;
	bool value_is_first = row->kind == PL_MAP_KIND_STATS || is_number || !row->key.type;
	g_auto(pl_buffer) cell = {};

	if (row->kind == PL_MAP_KIND_STATS) {
		for (size_t i = 0; i < PL_STATS_COLUMNS; i++) {
			pl_map_row_put_statistic(&cell, row, pl_stats_names[i], "-", true);
			put_cell(out, &cell);
		}
	} else if (row->unit) {
		pl_put_quantity(&cell, (s64)pl_value_int(&row->value), row->unit);
		put_cell(out, &cell);
	} else if (value_is_first) {
		struct pl_printer to_cell = *printer;

		to_cell.out = &cell;
		pl_print_value(&to_cell, &row->value);
		put_cell(out, &cell);
	}
	if (map->has_rates) {
		put_rate(&cell, row);
		put_cell(out, &cell);
	}
	if (row->key.type) {
		pl_put_text(out, "  ");
		print_key(printer, &row->key);
	}
	if (!value_is_first) {
		pl_put_text(out, ": ");
		pl_print_value(printer, &row->value);
	}
	pl_put_char(out, '\n');
}

/* Global data has a line for each variable. */
static void print_variables(struct pl_printer *printer, const struct pl_value *variables)
{
	pl_put_text(printer->out, "  ");
	pl_print_members(printer, variables, "\n  ");
	pl_put_char(printer->out, '\n');
}

static void print_row(struct pl_printer *printer, const struct pl_open_map *map, const struct pl_map_row *row)
{
	struct pl_buffer stacks = {};
	struct pl_printer own = *printer;

	own.folds_zeros = true;
	own.aside = &stacks;
	if (pl_map_row_is_histogram(row))
		print_histogram(&own, map, row);
	else if (!row->key.type && row->kind == PL_MAP_KIND_HASH && pl_type_is_compound(row->value.type))
		print_variables(&own, &row->value);
	else
		print_table_row(&own, map, row);
	pl_print_stacks_aside(&own, &pl_text_syntax);
}

static void print_dump(struct pl_printer *printer, const struct pl_open_map *map, const struct pl_map_row *first)
{
	struct pl_buffer *out = printer->out;

	pl_put_text(out, "\n# at ");
	pl_print_short_time(printer, first->time);
	if (first->elapsed) {
		pl_put_text(out, ", after ");
		pl_put_duration(out, first->elapsed);
	}
	if (map->is_change && first->period) {
		pl_put_text(out, ": changes in the last ");
		pl_put_duration(out, first->period);
	}
	pl_put_char(out, '\n');
}

static void print_start(struct pl_printer *printer, const struct pl_open_map *map, const struct pl_map_row *first)
{
	struct pl_buffer *out = printer->out;
	bool is_empty = map->is_keyed && !map->rows;

	/* Each of these has a heading of its own, with its key. */
	if (pl_map_row_is_histogram(first) && map->is_keyed && !is_empty)
		return;
	pl_put_char(out, '\n');
	put_name(out, map);
	if (is_empty)
		pl_put_text(out, map->is_change ? ": unchanged\n" : ": empty\n");
	else
		pl_put_text(out, ":\n");
	if (first->kind != PL_MAP_KIND_STATS || is_empty)
		return;
	for (size_t i = 0; i < PL_STATS_COLUMNS; i++)
		pl_put_format(out, "  %*s", COLUMNS, pl_stats_names[i]);
	if (map->has_rates)
		pl_put_format(out, "  %*s", COLUMNS, "rate");
	pl_put_char(out, '\n');
}

static void print_count(struct pl_buffer *out, const struct pl_open_map *map, const char *meaning, u64 count)
{
	if (!count)
		return;
	put_name(out, map);
	pl_put_format(out, ": %s: %" PRIu64 "\n", meaning, count);
}

static void print_end(struct pl_printer *printer, const struct pl_open_map *map)
{
	print_count(printer->out, map, "rows not shown", pl_open_map_omitted(map));
	print_count(printer->out, map, "updates dropped, most likely because the map was full", map->dropped);
}

const struct pl_map_format pl_maps_as_text = { print_dump, print_start, print_row, print_end };
