#include "live/bpf/map_values.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#include "base/fd.h"
#include "kernel/cpus.h"
#include "kernel/rights.h"
#include "live/bpf/map_types.h"
#include "object/initializer.h"

bool pl_map_term_check_ranges(const struct pl_map_term *term, u32 slots, GError **error)
{
	for (guint i = 0; term->ranges && i < term->ranges->len; i++) {
		const struct pl_index_range *range = &g_array_index(term->ranges, struct pl_index_range, i);

		if (range->last >= slots)
			return pl_fail_span(error, range->span, "index %u is past the end of '%s', which has %u slot%s",
					    range->last, term->map, slots, slots == 1 ? "" : "s");
	}
	return true;
}

bool pl_map_term_selects(const struct pl_map_term *term, u32 slot)
{
	for (guint i = 0; term->ranges && i < term->ranges->len; i++)
		if (slot >= g_array_index(term->ranges, struct pl_index_range, i).first &&
		    slot <= g_array_index(term->ranges, struct pl_index_range, i).last)
			return true;
	return !term->ranges || !term->ranges->len;
}

/* Writes @text to @bytes, as that @part of the map. A failure points at @span. */
static bool parse_part(const struct pl_instance *instance, const struct pl_map *map, enum pl_map_part part,
		       const char *text, struct pl_span span, u8 *bytes, GError **error)
{
	const struct pl_type *type =
		pl_map_declared_type(instance->script, instance->codegen->catalog->types, map, part, error);
	g_autoptr(GError) why = NULL;

	if (!type)
		return false;

	const struct pl_value value = pl_value_of(type, bytes, type->size);

	if (!pl_value_set(&value, part == PL_PART_KEY ? "key" : "value", text, &why))
		return pl_fail_span(error, span, "%s", why->message);
	return true;
}

/* A plain number is the value's bytes, whatever their type. */
static bool take_number(const struct pl_instance *instance, const struct pl_map *map, const struct pl_map_term *term,
			u8 *bytes, GError **error)
{
	if (map->value_size > 8 || __builtin_popcount(map->value_size) != 1)
		return pl_fail_span(error, term->map_span,
				    "the values of '%s' have %u bytes; a number sets those of 1, 2, 4 or 8, and "
				    "others are written as '{MEMBER=VALUE}' or '[1, 2]'",
				    map->name, map->value_size);

	const struct pl_type *type =
		pl_map_declared_type(instance->script, instance->codegen->catalog->types, map, PL_PART_VALUE, NULL);
	bool is_signed = type && type->kind == PL_TYPE_INT && type->is_signed;
	u64 highest = UINT64_MAX >> (64 - map->value_size * 8 + is_signed);

	if (term->number > highest)
		return pl_fail_span(error, term->value_span,
				    "%" PRIu64 " does not fit in the %u-byte values of '%s', which hold up to %" PRIu64,
				    term->number, map->value_size, map->name, highest);
	memcpy(bytes, &term->number, map->value_size);
	return true;
}

/* With a copy for each CPU, which a per-CPU map takes. */
static u8 *make_value(const struct pl_instance *instance, const struct pl_map *map, const struct pl_map_term *term,
		      GError **error)
{
	size_t stride = PL_ROUND_UP(map->value_size, 8), copies = pl_map_is_per_cpu(map) ? pl_cpus_possible_count() : 1;
	g_autofree u8 *bytes = g_malloc0_n(copies, stride);

	if (term->name ? !parse_part(instance, map, PL_PART_VALUE, term->name, term->value_span, bytes, error)
		       : !take_number(instance, map, term, bytes, error))
		return NULL;
	for (size_t cpu = 1; cpu < copies; cpu++)
		memcpy(bytes + cpu * stride, bytes, stride);
	return g_steal_pointer(&bytes);
}

static bool fill_slots(const struct pl_map *map, const struct pl_map_term *term, const void *value, GError **error)
{
	if (term->key)
		return pl_fail_span(error, term->key_span, "'%s' is an array, so its indices are plain numbers",
				    map->name);
	if (!pl_map_term_check_ranges(term, map->entries, error))
		return false;
	for (u32 slot = 0; slot < map->entries; slot++)
		if (pl_map_term_selects(term, slot) && bpf_map_update_elem(map->fd, &slot, value, BPF_ANY))
			return pl_fail_kernel(error, errno, "cannot set slot %u of '%s'", slot, map->name);
	return true;
}

static bool add_entry(const struct pl_instance *instance, const struct pl_map *map, const char *key,
		      struct pl_span span, const u8 *value, GError **error)
{
	g_autofree u8 *bytes = g_malloc0(map->key_size);

	if (!parse_part(instance, map, PL_PART_KEY, key, span, bytes, error))
		return false;
	if (!bpf_map_update_elem(map->fd, bytes, value, BPF_ANY))
		return true;
	if (errno == E2BIG)
		return pl_fail_span(error, span,
				    "'%s' has room for %u entries; the term map:%s.max_entries=N gives more", map->name,
				    map->entries, map->name);
	return pl_fail_kernel(error, errno, "cannot add the key %s to '%s'", key, map->name);
}

static bool add_entries(const struct pl_instance *instance, const struct pl_map *map, const struct pl_map_term *term,
			const u8 *value, GError **error)
{
	if (term->key)
		return add_entry(instance, map, term->key, term->key_span, value, error);
	if (!term->ranges->len)
		return pl_fail_span(error, term->map_span,
				    "'%s' is not an array; name its keys, as in map:%s.value[7]=1", map->name,
				    map->name);
	for (guint i = 0; i < term->ranges->len; i++) {
		const struct pl_index_range *range = &g_array_index(term->ranges, struct pl_index_range, i);

		if (range->last - range->first >= map->entries)
			return pl_fail_span(error, range->span,
					    "'%s' has room for %u entries; the term map:%s.max_entries=N gives more",
					    map->name, map->entries, map->name);
		for (u64 number = range->first; number <= range->last; number++) {
			g_autofree char *key = g_strdup_printf("%" PRIu64, number);

			if (!add_entry(instance, map, key, range->span, value, error))
				return false;
		}
	}
	return true;
}

static bool put_cgroup(const struct pl_map *map, const struct pl_map_term *term, GError **error)
{
	if (!term->name)
		return pl_fail_span(error, term->value_span, "'%s' holds cgroups; give one's directory in quotes",
				    map->name);

	pl_autofd int directory = open(term->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0)
		return pl_fail_errno(error, errno, "cannot open the cgroup %s", term->name);
	return fill_slots(map, term, &directory, error);
}

static bool put_program(const struct pl_script *script, const struct pl_map *map, const struct pl_map_term *term,
			GError **error)
{
	int placeholder = term->name ? pl_script_placeholder(script, term->name) : -1;

	if (placeholder < 0)
		return pl_fail_span(error, term->value_span,
				    "'%s' holds programs; give the name of one that is not left out, in quotes",
				    map->name);
	return fill_slots(map, term, &placeholder, error);
}

bool pl_map_values_set(const struct pl_instance *instance, const struct pl_map *map, const struct pl_map_term *term,
		       GError **error)
{
	if (map->type == BPF_MAP_TYPE_CGROUP_ARRAY)
		return put_cgroup(map, term, error);
	if (map->type == BPF_MAP_TYPE_PROG_ARRAY)
		return put_program(instance->script, map, term, error);

	bool has_keys = pl_map_is_hash(map) || map->type == BPF_MAP_TYPE_LPM_TRIE;

	if (!(has_keys || pl_map_is_array(map)) || map->is_global_data || pl_instance_owns_map(instance, map))
		return pl_fail_span(error, term->map_span, "'%s' is not an array or a hash, and .value sets only those",
				    map->name);

	g_autofree u8 *value = make_value(instance, map, term, error);

	if (!value)
		return false;
	return has_keys ? add_entries(instance, map, term, value, error) : fill_slots(map, term, value, error);
}
