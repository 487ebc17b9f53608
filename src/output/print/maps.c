#include "output/print/maps.h"

#include "model/map_rows.h"
#include "output/print/histogram.h"

#define COLUMNS 12

static const char *const kind_names[] = {
	[PL_MAP_KIND_HASH] = "hash", [PL_MAP_KIND_COUNTS] = "counts",	 [PL_MAP_KIND_STATS] = "stats",
	[PL_MAP_KIND_HIST] = "hist", [PL_MAP_KIND_LINEAR_HIST] = "hist",
};
static const char *const stats_names[] = { "count", "sum", "min", "avg", "max" };

struct row {
	u64 kind;
	struct pl_value fields;
	struct pl_value key; /* without a type where the map has none */
	struct pl_value value;
	struct pl_histogram histogram;
};

/* 0 when there is no such number. */
static __int128 number_in(const struct pl_value *fields, const char *name)
{
	struct pl_value value;

	return pl_value_find(fields, name, &value) && pl_type_is_integer(value.type) ? pl_value_int128(&value) : 0;
}

static bool is_histogram(const struct row *row)
{
	return row->kind == PL_MAP_KIND_HIST || row->kind == PL_MAP_KIND_LINEAR_HIST;
}

static bool read_row(const struct pl_sample *sample, struct row *row)
{
	const struct pl_value *fields = &row->fields;

	*row = (struct row){ .fields = pl_sample_fields(sample) };
	if (!pl_value_find(fields, "value", &row->value))
		return false;
	pl_value_find(fields, "key", &row->key);
	row->kind = number_in(fields, "kind");
	row->histogram =
		(struct pl_histogram){ row->value, row->kind == PL_MAP_KIND_LINEAR_HIST, number_in(fields, "min"),
				       number_in(fields, "max"), number_in(fields, "step") };
	return row->kind < G_N_ELEMENTS(kind_names) && (!is_histogram(row) || pl_histogram_is_sound(&row->histogram));
}

/* The name that the script gave it. */
static const char *name_of(const struct pl_event *map)
{
	const char *colon = strrchr(map->name, ':');

	return colon ? colon + 1 : map->name;
}

static void put_name(struct pl_map_printer *maps)
{
	const char *name = name_of(maps->open);

	(maps->is_json ? pl_put_json_string : pl_put_escaped)(maps->printer.out, name, strlen(name));
}

/* Appends @cell right-aligned, and empties it. */
static void put_cell(struct pl_buffer *out, struct pl_buffer *cell)
{
	pl_put_repeated(out, ' ', 2 + COLUMNS - MIN(cell->length, COLUMNS));
	pl_put(out, cell->data, cell->length);
	cell->length = 0;
}

/* Without a value, only the count and the sum mean anything. */
static void put_statistic(struct pl_buffer *out, const struct pl_value *stats, const char *name, const char *none)
{
	u64 count = number_in(stats, "count");

	if (!count && strcmp(name, "count") && strcmp(name, "sum"))
		pl_put_text(out, none);
	else if (count && !strcmp(name, "avg"))
		pl_put_int128(out, number_in(stats, "sum") / count, true);
	else
		pl_put_int128(out, number_in(stats, name), true);
}

static void print_json_row(struct pl_map_printer *maps, const struct row *row)
{
	struct pl_buffer *out = maps->printer.out;

	if (row->key.type) {
		pl_put_text(out, maps->shown ? ",{\"key\":" : "{\"key\":");
		pl_print_json_value(&maps->printer, &row->key);
	}
	if (is_histogram(row)) {
		pl_put_text(out, ",\"buckets\":");
		pl_histogram_put_json(out, &row->histogram);
	} else if (row->kind == PL_MAP_KIND_STATS) {
		for (size_t i = 0; i < G_N_ELEMENTS(stats_names); i++) {
			pl_put_char(out, ',');
			pl_put_json_text(out, stats_names[i]);
			pl_put_char(out, ':');
			put_statistic(out, &row->value, stats_names[i], "null");
		}
	} else {
		pl_put_text(out, ",\"value\":");
		pl_print_json_value(&maps->printer, &row->value);
	}
	pl_put_text(out, row->key.type ? "}" : "");
}

static void print_key(struct pl_printer *printer, const struct pl_value *key)
{
	if (pl_type_is_compound(key->type))
		pl_print_members(printer, key, " ");
	else
		pl_print_value(printer, key);
}

static void print_histogram(struct pl_map_printer *maps, const struct row *row)
{
	struct pl_buffer *out = maps->printer.out;

	if (row->key.type) {
		pl_put_char(out, '\n');
		put_name(maps);
		pl_put_char(out, '[');
		print_key(&maps->printer, &row->key);
		pl_put_text(out, "]:\n");
	}
	pl_histogram_put(out, &row->histogram);
}

/* Numbers stand first, so that they line up whatever the key is. */
static void print_table_row(struct pl_map_printer *maps, const struct row *row)
{
	struct pl_buffer *out = maps->printer.out;
	bool has_numbers = row->kind == PL_MAP_KIND_STATS || pl_type_is_integer(row->value.type) || !row->key.type;
	g_auto(pl_buffer) cell = {};

	for (size_t i = 0; row->kind == PL_MAP_KIND_STATS && i < G_N_ELEMENTS(stats_names); i++) {
		put_statistic(&cell, &row->value, stats_names[i], "-");
		put_cell(out, &cell);
	}
	if (has_numbers && row->kind != PL_MAP_KIND_STATS) {
		pl_print_value(&(struct pl_printer){ &cell, maps->printer.stream, .pid = maps->printer.pid },
			       &row->value);
		put_cell(out, &cell);
	}
	if (row->key.type) {
		pl_put_text(out, "  ");
		print_key(&maps->printer, &row->key);
	}
	if (!has_numbers) {
		pl_put_text(out, ": ");
		pl_print_value(&maps->printer, &row->value);
	}
	pl_put_char(out, '\n');
}

static void print_start(struct pl_map_printer *maps, const struct row *row)
{
	struct pl_buffer *out = maps->printer.out;
	bool is_empty = maps->is_keyed && !maps->rows;

	if (maps->is_json) {
		pl_put_text(out, "{\"type\":\"map\",\"name\":");
		put_name(maps);
		pl_put_format(out, ",\"kind\":\"%s\"%s", kind_names[row->kind], maps->is_keyed ? ",\"entries\":[" : "");
		return;
	}
	if (is_histogram(row) && maps->is_keyed && !is_empty)
		return;
	pl_put_char(out, '\n');
	put_name(maps);
	pl_put_text(out, is_empty ? ": empty\n" : ":\n");
	if (row->kind != PL_MAP_KIND_STATS || is_empty)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(stats_names); i++)
		pl_put_format(out, "  %*s", COLUMNS, stats_names[i]);
	pl_put_char(out, '\n');
}

static void print_count(struct pl_map_printer *maps, u64 count, const char *key, const char *meaning)
{
	if (count && maps->is_json) {
		pl_put_format(maps->printer.out, ",\"%s\":%" PRIu64, key, count);
	} else if (count) {
		put_name(maps);
		pl_put_format(maps->printer.out, ": %s: %" PRIu64 "\n", meaning, count);
	}
}

void pl_map_print_end(struct pl_map_printer *maps)
{
	if (!maps->open)
		return;
	pl_put_text(maps->printer.out, maps->is_json && maps->is_keyed ? "]" : "");
	print_count(maps, maps->is_keyed ? maps->rows - maps->shown : 0, "omitted", "rows not shown");
	print_count(maps, maps->dropped, "dropped", "updates dropped, most likely because the map was full");
	pl_put_text(maps->printer.out, maps->is_json ? "}\n" : "");
	maps->open = NULL;
}

void pl_map_print_row(struct pl_map_printer *maps, const struct pl_sample *sample)
{
	struct row row;

	if (!read_row(sample, &row))
		return;

	u64 number = number_in(&row.fields, "row");

	if (maps->open != sample->event || number < maps->next_row)
		pl_map_print_end(maps);
	if (!maps->open) {
		*maps = (struct pl_map_printer){ maps->printer,
						 maps->is_json,
						 maps->top,
						 .open = sample->event,
						 .is_keyed = row.key.type,
						 .rows = number_in(&row.fields, "rows"),
						 .dropped = number_in(&row.fields, "dropped") };
		print_start(maps, &row);
	}
	maps->printer.pid = sample->pid;
	maps->next_row = number + 1;
	if (!maps->is_keyed || (number < maps->rows && (!maps->top || maps->shown < maps->top))) {
		(maps->is_json ? print_json_row : is_histogram(&row) ? print_histogram : print_table_row)(maps, &row);
		maps->shown++;
	}
	if (!maps->is_keyed || maps->next_row >= maps->rows)
		pl_map_print_end(maps);
}
