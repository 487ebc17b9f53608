#include "output/print/map_row.h"

const char *const pl_stats_names[PL_STATS_COLUMNS] = { "count", "sum", "min", "avg", "max" };

/* 0 when there is no such number. */
static __int128 number_in(const struct pl_value *fields, const char *name)
{
	struct pl_value value;

	if (!pl_value_find(fields, name, &value) || !pl_type_is_integer(value.type))
		return 0;
	return pl_value_int128(&value);
}

bool pl_map_row_is_histogram(const struct pl_map_row *row)
{
	return row->kind == PL_MAP_KIND_HIST || row->kind == PL_MAP_KIND_LINEAR_HIST;
}

bool pl_map_row_read(const struct pl_sample *sample, struct pl_map_row *row)
{
	struct pl_value fields = pl_sample_fields(sample);

	*row = (struct pl_map_row){ 0 };
	if (!pl_value_find(&fields, "value", &row->value))
		return false;

	u64 kind = number_in(&fields, "kind");

	if (kind >= PL_MAP_KIND_COUNT)
		return false;
	row->kind = kind;
	pl_value_find(&fields, "key", &row->key);
	row->number = number_in(&fields, "row");
	row->rows = number_in(&fields, "rows");
	row->dropped = number_in(&fields, "dropped");
	if (!pl_map_row_is_histogram(row))
		return true;
	row->histogram = (struct pl_histogram){
		.counts = row->value,
		.is_linear = kind == PL_MAP_KIND_LINEAR_HIST,
		.min = (s64)number_in(&fields, "min"),
		.max = (s64)number_in(&fields, "max"),
		.step = (s64)number_in(&fields, "step"),
	};
	return pl_histogram_is_sound(&row->histogram);
}

void pl_map_row_put_statistic(struct pl_buffer *out, const struct pl_map_row *row, const char *name, const char *none)
{
	u64 count = number_in(&row->value, "count");
	bool needs_values = strcmp(name, "count") != 0 && strcmp(name, "sum") != 0;

	if (needs_values && !count)
		pl_put_text(out, none);
	else if (count && strcmp(name, "avg") == 0)
		pl_put_int128(out, number_in(&row->value, "sum") / count, true);
	else
		pl_put_int128(out, number_in(&row->value, name), true);
}
