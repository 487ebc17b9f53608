#include "output/print/map_row.h"
#include "output/print/hints.h"

const char *const pl_stats_names[PL_STATS_COLUMNS] = { "count", "sum", "min", "avg", "max" };

/* 0 when there is no such number. */
static __int128 number_in(const struct pl_value *fields, const char *name)
{
	struct pl_value value;

	if (!pl_value_find(fields, name, &value) || !pl_type_is_integer(value.type))
		return 0;
	return pl_value_int128(&value);
}

bool pl_event_is_map(const struct pl_event *event)
{
	return event->role == PL_ROLE_MAP && strcmp(event->name, PL_STACK_EVENT) != 0;
}

bool pl_catalog_has_maps(const struct pl_catalog *catalog)
{
	for (u32 i = 0; i < catalog->events->len; i++)
		if (pl_event_is_map(pl_catalog_event(catalog, i)))
			return true;
	return false;
}

bool pl_map_row_is_histogram(const struct pl_map_row *row)
{
	return pl_map_kind_is_histogram(row->kind);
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

	u64 unit = number_in(&fields, "unit");

	row->kind = kind;
	row->unit = unit == PL_HINT_DURATION || unit == PL_HINT_SIZE ? unit : PL_HINT_NONE;
	pl_value_find(&fields, "key", &row->key);
	row->number = number_in(&fields, "row");
	row->rows = number_in(&fields, "rows");
	row->dropped = number_in(&fields, "dropped");
	row->time = sample->time;
	row->elapsed = number_in(&fields, "elapsed");
	if (!pl_map_row_is_histogram(row))
		return true;
	row->histogram = (struct pl_histogram){
		.counts = row->value,
		.is_linear = kind == PL_MAP_KIND_LINEAR_HIST,
		.is_fine = kind == PL_MAP_KIND_FINE_HIST,
		.unit = row->unit,
		.min = (s64)number_in(&fields, "min"),
		.max = (s64)number_in(&fields, "max"),
		.step = (s64)number_in(&fields, "step"),
	};
	return pl_histogram_is_sound(&row->histogram);
}

void pl_map_row_put_statistic(struct pl_buffer *out, const struct pl_map_row *row, const char *name, const char *none,
			      bool with_unit)
{
	enum pl_hint unit = with_unit && strcmp(name, "count") != 0 ? row->unit : PL_HINT_NONE;
	u64 count = number_in(&row->value, "count");
	bool needs_values = strcmp(name, "count") != 0 && strcmp(name, "sum") != 0;
	bool is_unknown = (row->lacks_min && strcmp(name, "min") == 0) || (row->lacks_max && strcmp(name, "max") == 0);

	if (is_unknown || (needs_values && !count))
		pl_put_text(out, none);
	else if (count && strcmp(name, "avg") == 0)
		pl_put_quantity(out, number_in(&row->value, "sum") / count, unit);
	else
		pl_put_quantity(out, number_in(&row->value, name), unit);
}
