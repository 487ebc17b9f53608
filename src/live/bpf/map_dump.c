#include "live/bpf/map_dump.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/fd.h"
#include "instance/fields.h"
#include "kernel/cpus.h"
#include "live/bpf/map_iterator.h"
#include "live/bpf/ring.h"
#include "model/value.h"
#include "model/synthesize.h"
#include "live/bpf/map_types.h"

G_STATIC_ASSERT(PL_FINE_STEPS == 1 << PL_FINE_BITS);

#define SIGN_BIT (UINT64_C(1) << 63)

/* What every row's raw record has after its header. */
struct __attribute__((packed)) row_head {
	u32 kind, row, rows, unused;
	u64 dropped;
	s64 min, max, step; /* of a linear histogram */
};

struct __attribute__((packed)) shown_stats {
	u64 count;
	__int128 sum;
	s64 min, max;
};

struct row {
	const u8 *key;
	u8 *value;
	__int128 weight;
};

static const struct pl_type *stats_type(void)
{
	static const struct pl_member members[] = {
		{ "count", &pl_type_u64, offsetof(struct shown_stats, count) * 8, 0 },
		{ "sum", &pl_type_s128, offsetof(struct shown_stats, sum) * 8, 0 },
		{ "min", &pl_type_s64, offsetof(struct shown_stats, min) * 8, 0 },
		{ "max", &pl_type_s64, offsetof(struct shown_stats, max) * 8, 0 },
	};
	static const struct pl_type type = { PL_TYPE_STRUCT, .name = "", .size = sizeof(struct shown_stats),
					     .count = G_N_ELEMENTS(members), .members = members };

	return &type;
}

static const struct pl_type *value_of_aggregate(struct pl_types *types, const struct pl_table *table)
{
	if (table->kind == PL_MAP_KIND_COUNTS)
		return &pl_type_s64;
	if (table->kind == PL_MAP_KIND_STATS)
		return stats_type();
	return pl_array_of(types, &pl_type_u64, table->map->value_size / 8);
}

static bool find_types(struct pl_map_dump *dump, struct pl_instance *instance, GError **error)
{
	const struct pl_table *table = dump->table;
	const struct pl_map *map = table->map;
	struct pl_types *types = instance->codegen->catalog->types;

	dump->key = table->has_lone_key ? table->key->members[0].type : table->key;
	if (table->kind != PL_MAP_KIND_HASH) {
		dump->value = value_of_aggregate(types, table);
		return true;
	}
	if (!map->is_global_data) {
		dump->key = pl_map_shown_type(instance, map, PL_PART_KEY, error);
		if (!dump->key)
			return false;
	}
	if (table->hides_statics)
		dump->value = pl_map_shown_globals(instance, map, error);
	else
		dump->value = pl_map_shown_type(instance, map, PL_PART_VALUE, error);
	if (dump->value && pl_map_is_per_cpu(map))
		dump->value = pl_array_of(types, dump->value, pl_cpus_possible_count());
	return dump->value;
}

struct pl_map_dump *pl_map_dump_new(struct pl_instance *instance, const struct pl_table *table, bool is_periodic,
				    GError **error)
{
	g_autofree struct pl_map_dump *dump = g_new0(struct pl_map_dump, 1);
	g_autofree char *name = pl_instance_event_name(
		instance, table->map->is_global_data ? strchrnul(table->name, '.') : table->name);
	struct pl_fields fields = { .size = PL_RAW_HEADER_SIZE };

	dump->codegen = instance->codegen;
	dump->script_path = instance->script->path;
	dump->table = table;
	dump->iterator = -1;
	if (!find_types(dump, instance, error))
		return NULL;
	if ((u64)dump->value->size + table->map->key_size + 2 * sizeof(struct row_head) > PL_MAX_RAW_SIZE) {
		pl_fail(error, PL_ERROR_SCRIPT, "%s is too large to print: a key and its value may have %d bytes", name,
			PL_MAX_RAW_SIZE);
		return NULL;
	}
	pl_fields_add(&fields, "kind", &pl_type_u32);
	pl_fields_add(&fields, "row", &pl_type_u32);
	pl_fields_add(&fields, "rows", &pl_type_u32);
	pl_fields_add(&fields, "dropped", &pl_type_u64);
	if (table->kind == PL_MAP_KIND_LINEAR_HIST) {
		pl_fields_add(&fields, "min", &pl_type_s64);
		pl_fields_add(&fields, "max", &pl_type_s64);
		pl_fields_add(&fields, "step", &pl_type_s64);
	}
	if (table->unit)
		dump->unit_offset = pl_fields_add(&fields, "unit", &pl_type_u32);
	if (is_periodic)
		dump->elapsed_offset = pl_fields_add(&fields, "elapsed", &pl_type_u64);
	if (dump->key)
		dump->key_offset = pl_fields_add(&fields, "key", dump->key);
	dump->value_offset = pl_fields_add(&fields, "value", dump->value);
	dump->event = pl_codegen_add_event(instance->codegen, name, PL_ROLE_MAP,
					   pl_fields_finish(&fields, instance->codegen->catalog->types),
					   &(struct pl_channel_options){ 0 });
	return g_steal_pointer(&dump);
}

void pl_map_dump_free(struct pl_map_dump *dump)
{
	pl_close(&dump->iterator);
	g_free(dump);
}

/* The size of a key's values, those of all CPUs together. */
static size_t stride_of(const struct pl_map *map)
{
	if (!pl_map_is_per_cpu(map))
		return map->value_size;
	return (size_t)PL_ROUND_UP(map->value_size, 8) * pl_cpus_possible_count();
}

void pl_map_dump_use_iterator(struct pl_map_dump *dump, const struct btf *kernel_btf)
{
	if (dump->table->map->type != BPF_MAP_TYPE_STACK_TRACE)
		dump->iterator = pl_map_iterator_open(dump->table->map, stride_of(dump->table->map), kernel_btf);
}

static void fold_stats(const struct pl_stats *parts, u32 cpus, u8 *shown)
{
	struct shown_stats stats = { 0 };
	u64 highest = 0, lowest = 0;

	for (u32 cpu = 0; cpu < cpus; cpu++) {
		stats.count += parts[cpu].count;
		stats.sum += (__int128)((unsigned __int128)parts[cpu].sum_high << 64 | parts[cpu].sum_low);
		highest = MAX(highest, parts[cpu].highest);
		lowest = MAX(lowest, parts[cpu].lowest);
	}
	if (stats.count) {
		stats.max = (s64)(highest ^ SIGN_BIT);
		stats.min = (s64)(~lowest ^ SIGN_BIT);
	}
	memcpy(shown, &stats, sizeof(stats));
}

/* For counts and histograms. */
static void add_words(u8 *to, const u8 *from, u32 size)
{
	for (u32 at = 0; at < size; at += sizeof(u64)) {
		u64 sum, other;

		memcpy(&sum, to + at, sizeof(sum));
		memcpy(&other, from + at, sizeof(other));
		sum += other;
		memcpy(to + at, &sum, sizeof(sum));
	}
}

/* Turns a value as the kernel keeps it into the one to show, in place. */
static void fold(const struct pl_map_dump *dump, u8 *value, u32 cpus)
{
	u32 size = dump->table->map->value_size;

	if (dump->table->kind == PL_MAP_KIND_STATS) {
		fold_stats((const void *)value, cpus, value);
		return;
	}
	for (size_t cpu = 1; cpu < cpus; cpu++) {
		if (dump->table->kind == PL_MAP_KIND_HASH)
			memmove(value + cpu * size, value + cpu * PL_ROUND_UP(size, 8), size);
		else
			add_words(value, value + cpu * size, size);
	}
}

/* What to sort a shown value by. */
static __int128 weight_of(const struct pl_map_dump *dump, const u8 *value)
{
	struct pl_value number = pl_value_of(dump->value, value, dump->value->size);
	__int128 total = 0;

	if (dump->table->kind == PL_MAP_KIND_STATS)
		return ((const struct shown_stats *)value)->sum;
	if (pl_type_is_integer(dump->value))
		return pl_map_is_array(dump->table->map) ? 0 : (__int128)pl_value_int128(&number);
	for (u32 at = 0; dump->table->kind != PL_MAP_KIND_HASH && at < dump->value->size; at += sizeof(u64)) {
		u64 count;

		memcpy(&count, value + at, sizeof(count));
		total += count;
	}
	return total;
}

static int by_weight(const void *first, const void *second, void *key_type)
{
	const struct row *left = first, *right = second;
	const struct pl_type *type = key_type;

	if (left->weight != right->weight)
		return left->weight > right->weight ? -1 : 1;
	if (!pl_type_is_integer(type))
		return memcmp(left->key, right->key, type->size);

	struct pl_value a = pl_value_of(type, left->key, type->size), b = pl_value_of(type, right->key, type->size);

	return (__int128)pl_value_int128(&a) < (__int128)pl_value_int128(&b) ? -1 : 1;
}

/* An array has every slot from the start, and a count may come back to nothing. */
static bool is_blank(const struct pl_map_dump *dump, const u8 *value)
{
	if (!dump->key || (dump->table->kind == PL_MAP_KIND_HASH && !pl_map_is_array(dump->table->map)))
		return false;
	for (u32 i = 0; i < dump->value->size; i++)
		if (value[i])
			return false;
	return true;
}

/* Leaves out the blank ones, and sorts the rest. */
static GArray *rows_to_show(const struct pl_map_dump *dump, const GArray *all)
{
	GArray *rows = g_array_new(false, false, sizeof(struct row));

	for (guint i = 0; i < all->len; i++) {
		struct row row = g_array_index(all, struct row, i);

		row.weight = weight_of(dump, row.value);
		if (!is_blank(dump, row.value))
			g_array_append_val(rows, row);
	}
	if (dump->key)
		g_array_sort_with_data(rows, by_weight, (void *)dump->key);
	return rows;
}

static void write_rows(const struct pl_map_dump *dump, const GArray *all, u64 time, struct pl_buffer *out)
{
	g_autoptr(GArray) rows = rows_to_show(dump, all);
	const struct pl_table *table = dump->table;
	struct row_head head = {
		table->kind, 0,		 rows->len,  0, pl_counter_read(&dump->codegen->counters, table->dropped),
		table->min,  table->max, table->step
	};

	for (; head.row < MAX(rows->len, 1); head.row++) {
		u8 *raw = pl_put_own_sample(out, g_array_index(dump->event->ids, u64, 0), 0, time, 0,
					    dump->event->fields->size);

		memcpy(raw + PL_RAW_HEADER_SIZE, &head,
		       table->kind == PL_MAP_KIND_LINEAR_HIST ? sizeof(head) : offsetof(struct row_head, min));
		if (table->unit)
			memcpy(raw + dump->unit_offset, &(u32){ table->unit }, sizeof(u32));
		if (dump->elapsed_offset)
			memcpy(raw + dump->elapsed_offset, &(u64){ time - dump->start_time }, sizeof(u64));
		if (!rows->len)
			break;

		const struct row *row = &g_array_index(rows, struct row, head.row);

		if (dump->key)
			memcpy(raw + dump->key_offset, row->key, dump->key->size);
		memcpy(raw + dump->value_offset, row->value, dump->value->size);
	}
}

/* A row's value is its stack's id. The frames themselves were sent when that id was new. */
static s64 read_stack_ids(const struct pl_map_dump *dump, u32 *keys, u8 *values)
{
	const struct pl_map *map = dump->table->map;
	guint position = 0;
	u32 count = 0;

	g_ptr_array_find(dump->codegen->stack_maps, map, &position);
	while (count < map->entries && !bpf_map_get_next_key(map->fd, count ? &keys[count - 1] : NULL, &keys[count]))
		count++;
	for (u32 i = 0; i < count; i++) {
		keys[i] += position * PL_STACK_MAP_IDS;
		memcpy(values + i * stride_of(map), &keys[i], sizeof(*keys));
	}
	return count;
}

/* Returns the count of rows, or -1 with errno set. */
static s64 read_rows(const struct pl_map_dump *dump, u8 *keys, u8 *values)
{
	const struct pl_map *map = dump->table->map;
	u32 count = map->entries;
	u64 position;

	if (map->type == BPF_MAP_TYPE_STACK_TRACE)
		return read_stack_ids(dump, (u32 *)(void *)keys, values);
	if (dump->iterator >= 0)
		return pl_map_iterator_read(dump->iterator, map, stride_of(map), keys, values);
	/* One batch sees each key once, however the programs change the map meanwhile. */
	if (bpf_map_lookup_batch(map->fd, NULL, &position, keys, values, &count, NULL) && errno != ENOENT)
		return -1;
	return count;
}

bool pl_map_dump_write(const struct pl_map_dump *dump, u64 time, struct pl_buffer *out, GError **error)
{
	const struct pl_map *map = dump->table->map;
	u32 cpus = pl_map_is_per_cpu(map) ? pl_cpus_possible_count() : 1;
	size_t stride = stride_of(map);
	/* Only the part that the kernel fills is ever touched. */
	g_autofree u8 *keys = g_try_malloc_n(map->entries, map->key_size),
		      *values = g_try_malloc_n(map->entries, stride);
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct row));
	s64 count = keys && values ? read_rows(dump, keys, values) : -1;

	if (count < 0)
		return pl_fail_errno(error, errno, "cannot read the map %s", dump->event->name);
	for (u32 i = 0; i < count; i++) {
		struct row row = { keys + (size_t)i * map->key_size, values + i * stride, 0 };

		fold(dump, row.value, cpus);
		g_array_append_val(rows, row);
	}
	write_rows(dump, rows, time, out);
	return true;
}

static const struct row_head *head_of(const struct perf_event_header *row)
{
	return (const void *)(pl_own_sample_raw(row) + PL_RAW_HEADER_SIZE);
}

bool pl_map_dump_is_last_row(const struct perf_event_header *row)
{
	return head_of(row)->row + 1 >= head_of(row)->rows;
}

static void add_stats(struct shown_stats *to, const struct shown_stats *from)
{
	if (!from->count)
		return;
	to->min = to->count ? MIN(to->min, from->min) : from->min;
	to->max = to->count ? MAX(to->max, from->max) : from->max;
	to->count += from->count;
	to->sum += from->sum;
}

static void add_value(const struct pl_map_dump *dump, u8 *to, const u8 *from)
{
	if (dump->table->kind == PL_MAP_KIND_STATS) {
		add_stats((void *)to, (const void *)from);
	} else if (dump->table->kind == PL_MAP_KIND_HASH) {
		unsigned __int128 sum = weight_of(dump, to) + (unsigned __int128)weight_of(dump, from);

		memcpy(to, &sum, dump->value->size);
	} else {
		add_words(to, from, dump->value->size);
	}
}

u64 pl_map_dump_merge(const struct pl_map_dump *dump, struct pl_buffer *records, struct pl_buffer *out)
{
	const struct perf_event_header *first = (const void *)records->data;
	bool is_hash = dump->table->kind == PL_MAP_KIND_HASH;

	if (!dump->key || !head_of(first)->rows || (is_hash && !pl_type_is_integer(dump->value))) {
		pl_put(out, records->data, records->length);
		return 0;
	}

	g_autoptr(GHashTable) values =
		g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct row));

	pl_record_for_each(record, records) {
		u8 *raw = pl_own_sample_raw(record);
		struct row row = { raw + dump->key_offset, raw + dump->value_offset, 0 };
		g_autoptr(GBytes) key = g_bytes_new_static(row.key, dump->key->size);
		u8 *earlier = g_hash_table_lookup(values, key);

		if (earlier) {
			add_value(dump, earlier, row.value);
		} else {
			g_hash_table_insert(values, g_steal_pointer(&key), row.value);
			g_array_append_val(rows, row);
		}
	}
	write_rows(dump, rows, pl_record_time(dump->codegen->catalog, first), out);
	return is_hash ? head_of(first)->rows - rows->len : 0;
}
