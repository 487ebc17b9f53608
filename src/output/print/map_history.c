#include "output/print/map_history.h"

/* A row, and the copy of a raw record that its values lie in. The row is first, so a pointer to either is one to both.
 */
struct kept_row {
	struct pl_map_row row;
	struct pl_sample sample;
	u8 raw[];
};

struct pl_map_history {
	GPtrArray *earlier, *latest; /* struct kept_row: the dump before, and the one that is being added */
	GPtrArray *changes;	     /* struct kept_row: what @result points into, if not into @earlier */
	GArray *result;
};

struct pl_map_history *pl_map_history_new(void)
{
	struct pl_map_history *history = g_new(struct pl_map_history, 1);

	history->earlier = g_ptr_array_new_with_free_func(g_free);
	history->latest = g_ptr_array_new_with_free_func(g_free);
	history->changes = g_ptr_array_new_with_free_func(g_free);
	history->result = g_array_new(false, false, sizeof(struct pl_map_row));
	return history;
}

void pl_map_history_free(struct pl_map_history *history)
{
	g_ptr_array_unref(history->earlier);
	g_ptr_array_unref(history->latest);
	g_ptr_array_unref(history->changes);
	g_array_unref(history->result);
	g_free(history);
}

static struct kept_row *keep(GPtrArray *rows, const struct pl_sample *sample)
{
	struct kept_row *kept = g_malloc(sizeof(*kept) + sample->raw_size);

	memcpy(kept->raw, sample->raw, sample->raw_size);
	kept->sample = *sample;
	kept->sample.raw = kept->raw;
	pl_map_row_read(&kept->sample, &kept->row);
	g_ptr_array_add(rows, kept);
	return kept;
}

void pl_map_history_add(struct pl_map_history *history, const struct pl_sample *sample)
{
	keep(history->latest, sample);
}

/* These two do nothing with what is no whole number, which only a damaged recording has. */
static __int128 load(const struct pl_value *value)
{
	return value->type && pl_type_is_integer(value->type) ? (__int128)pl_value_int128(value) : 0;
}

static void store(const struct pl_value *value, unsigned __int128 number)
{
	if (value->type && pl_type_is_integer(value->type) && !value->bit_size && pl_value_is_whole(value))
		memcpy((u8 *)value->data + value->bit_offset / 8, &number, MIN(value->type->size, sizeof(number)));
}

static struct pl_value statistic(const struct pl_map_row *row, const char *name)
{
	struct pl_value value;

	return pl_value_find(&row->value, name, &value) ? value : (struct pl_value){ 0 };
}

static __int128 load_statistic(const struct pl_map_row *row, const char *name)
{
	struct pl_value value = statistic(row, name);

	return load(&value);
}

static void store_statistic(const struct pl_map_row *row, const char *name, unsigned __int128 number)
{
	struct pl_value value = statistic(row, name);

	store(&value, number);
}

/* A COUNTS row's value, or how many values another aggregate's row has. */
static __int128 amount_of(const struct pl_map_row *row)
{
	unsigned __int128 total = 0;

	if (row->kind == PL_MAP_KIND_STATS)
		return load_statistic(row, "count");
	if (!pl_map_row_is_histogram(row))
		return load(&row->value);
	for (u32 i = 0; i < pl_value_count(&row->value); i++) {
		struct pl_value count = pl_value_element(&row->value, i);

		total += load(&count);
	}
	return (__int128)total;
}

/* Counts of values only rise, so one that has fallen shows that the script has cleared the row. */
static bool was_cleared(const struct pl_map_row *row, const struct pl_map_row *before)
{
	if (row->kind == PL_MAP_KIND_STATS)
		return amount_of(row) < amount_of(before);
	for (u32 i = 0; pl_map_row_is_histogram(row) && i < pl_value_count(&row->value); i++) {
		struct pl_value now = pl_value_element(&row->value, i), then = pl_value_element(&before->value, i);

		if (load(&now) < load(&then))
			return true;
	}
	return false;
}

/* The kernel keeps the extremes of the whole run, which are those of the change only where they have moved. */
static void subtract_stats(struct pl_map_row *row, const struct pl_map_row *before)
{
	unsigned __int128 sum = (unsigned __int128)load_statistic(row, "sum") - load_statistic(before, "sum");

	store_statistic(row, "count", row->growth);
	store_statistic(row, "sum", sum);
	if (row->growth == 1) {
		store_statistic(row, "min", sum);
		store_statistic(row, "max", sum);
	} else if (amount_of(before)) {
		row->lacks_min = load_statistic(row, "min") == load_statistic(before, "min");
		row->lacks_max = load_statistic(row, "max") == load_statistic(before, "max");
	}
}

static void subtract(struct pl_map_row *row, const struct pl_map_row *before)
{
	if (row->kind == PL_MAP_KIND_COUNTS)
		store(&row->value, row->growth);
	if (row->kind == PL_MAP_KIND_STATS)
		subtract_stats(row, before);
	for (u32 i = 0; pl_map_row_is_histogram(row) && i < pl_value_count(&row->value); i++) {
		struct pl_value now = pl_value_element(&row->value, i), then = pl_value_element(&before->value, i);

		store(&now, (unsigned __int128)load(&now) - load(&then));
	}
}

static GBytes *bytes_of(const struct pl_value *value)
{
	size_t size = 0;
	const u8 *bytes = value->type ? pl_value_bytes(value, &size) : NULL;

	return g_bytes_new_static(bytes, size);
}

static bool has_changed(const struct pl_map_row *row, const struct pl_map_row *before)
{
	if (row->kind != PL_MAP_KIND_HASH)
		return row->growth;

	g_autoptr(GBytes) now = bytes_of(&row->value);
	g_autoptr(GBytes) then = before ? bytes_of(&before->value) : NULL;

	return !then || !g_bytes_equal(now, then);
}

static bool is_a_row(const struct pl_map_row *row)
{
	return !row->key.type || row->number < row->rows;
}

/* From a key's bytes to its struct kept_row. */
static GHashTable *index_by_key(const GPtrArray *rows)
{
	GHashTable *index = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);

	for (guint i = 0; i < rows->len; i++) {
		struct kept_row *kept = rows->pdata[i];

		if (is_a_row(&kept->row))
			g_hash_table_insert(index, bytes_of(&kept->row.key), kept);
	}
	return index;
}

/* Takes the key of @kept out of @unmatched. */
static void compare_row(struct pl_map_history *history, const struct kept_row *kept, GHashTable *unmatched,
			bool as_change)
{
	g_autoptr(GBytes) key = bytes_of(&kept->row.key);
	const struct kept_row *match = g_hash_table_lookup(unmatched, key);
	const struct pl_map_row *before = match && match->row.kind == kept->row.kind ? &match->row : NULL;
	struct pl_map_row row = as_change ? keep(history->changes, &kept->sample)->row : kept->row;

	g_hash_table_remove(unmatched, key);
	if (before && was_cleared(&row, before))
		before = NULL;
	row.growth = (__int128)((unsigned __int128)amount_of(&row) - (before ? amount_of(before) : 0));
	if (as_change && row.key.type && !has_changed(&row, before))
		return;
	if (as_change && before)
		subtract(&row, before);
	g_array_append_val(history->result, row);
}

/* A dump leaves out a count that has come back to 0. */
static void add_vanished_counts(struct pl_map_history *history, GHashTable *unmatched)
{
	for (guint i = 0; i < history->earlier->len; i++) {
		const struct kept_row *kept = history->earlier->pdata[i];
		g_autoptr(GBytes) key = bytes_of(&kept->row.key);

		if (kept->row.kind != PL_MAP_KIND_COUNTS || g_hash_table_lookup(unmatched, key) != kept)
			continue;

		struct pl_map_row row = keep(history->changes, &kept->sample)->row;

		row.growth = (__int128)-(unsigned __int128)amount_of(&row);
		store(&row.value, row.growth);
		g_array_append_val(history->result, row);
	}
}

/* As the live side orders a dump. */
static __int128 weight_of(const struct pl_map_row *row)
{
	return row->kind == PL_MAP_KIND_STATS ? load_statistic(row, "sum") : amount_of(row);
}

static int by_weight(const void *first, const void *second)
{
	__int128 left = weight_of(first), right = weight_of(second);

	return (left < right) - (left > right);
}

/* Gives each row of the result what is true of the whole dump. A recording that was cut lacks @missing rows. */
static void number_rows(struct pl_map_history *history, u64 missing, bool as_changes)
{
	const struct pl_map_row *first = history->latest->pdata[0];
	const struct pl_map_row *before = history->earlier->len ? history->earlier->pdata[0] : NULL;
	u64 count = history->result->len;

	if (!count)
		g_array_append_vals(history->result, first, 1);
	for (guint i = 0; i < history->result->len; i++) {
		struct pl_map_row *row = &g_array_index(history->result, struct pl_map_row, i);

		row->rows = count + missing;
		row->number = count ? i : row->rows;
		row->time = first->time;
		row->elapsed = first->elapsed;
		row->period = before ? first->time - MIN(before->time, first->time) : first->elapsed;
		row->dropped = first->dropped - (as_changes && before ? MIN(before->dropped, first->dropped) : 0);
	}
}

const GArray *pl_map_history_compare(struct pl_map_history *history, bool as_changes)
{
	g_autoptr(GHashTable) unmatched = index_by_key(history->earlier);
	const struct pl_map_row *first = history->latest->pdata[0];
	u64 missing = first->rows - MIN(history->latest->len, first->rows);

	g_ptr_array_set_size(history->changes, 0);
	g_array_set_size(history->result, 0);
	for (guint i = 0; i < history->latest->len; i++)
		if (is_a_row(history->latest->pdata[i]))
			compare_row(history, history->latest->pdata[i], unmatched, as_changes);
	if (as_changes && !missing)
		add_vanished_counts(history, unmatched);
	if (as_changes)
		g_array_sort(history->result, by_weight);
	number_rows(history, missing, as_changes);
	g_ptr_array_unref(history->earlier);
	history->earlier = history->latest;
	history->latest = g_ptr_array_new_with_free_func(g_free);
	return history->result;
}
