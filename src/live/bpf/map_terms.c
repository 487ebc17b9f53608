#include "live/bpf/map_terms.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/nearest.h"
#include "kernel/cpus.h"
#include "kernel/rights.h"

#define STDOUT_MAP "__bpf_stdout__"

static guint term_count(const struct pl_instance *instance)
{
	return instance->spec && instance->spec->map_terms ? instance->spec->map_terms->len : 0;
}

static const struct pl_map_term *term_at(const struct pl_instance *instance, guint index)
{
	return instance->spec->map_terms->pdata[index];
}

static struct pl_output *output_of(const struct pl_instance *instance, const char *name)
{
	for (guint i = 0; i < instance->outputs->len; i++)
		if (!strcmp(((struct pl_output *)instance->outputs->pdata[i])->map->name, name))
			return instance->outputs->pdata[i];
	return NULL;
}

static const struct pl_map *find_map(const struct pl_script *script, const struct pl_map_term *term, GError **error)
{
	const struct pl_map *map = pl_script_map(script, term->map);
	g_auto(pl_nearest) nearest = { .wanted = term->map };

	for (guint i = 0; !map && i < script->maps->len; i++)
		pl_nearest_offer(&nearest, ((struct pl_map *)script->maps->pdata[i])->name);
	if (!map)
		pl_fail_span(error, term->map_span, "%s has no map '%s'%s", script->path, term->map,
			     pl_nearest_hint(&nearest));
	return map;
}

static bool check_ranges(const struct pl_map_term *term, u32 slots, GError **error)
{
	for (guint i = 0; term->ranges && i < term->ranges->len; i++) {
		const struct pl_index_range *range = &g_array_index(term->ranges, struct pl_index_range, i);

		if (range->last >= slots)
			return pl_fail_span(error, range->span, "index %u is past the end of '%s', which has %u slot%s",
					    range->last, term->map, slots, slots == 1 ? "" : "s");
	}
	return true;
}

static bool selects(const struct pl_map_term *term, u32 slot)
{
	for (guint i = 0; term->ranges && i < term->ranges->len; i++)
		if (slot >= g_array_index(term->ranges, struct pl_index_range, i).first &&
		    slot <= g_array_index(term->ranges, struct pl_index_range, i).last)
			return true;
	return !term->ranges || !term->ranges->len;
}

/* The highest number that the map's values hold, by their type where that is known. */
static u64 highest_value(const struct pl_script *script, const struct pl_map *map)
{
	int id = map->value_type_id ? btf__resolve_type(script->btf, map->value_type_id) : -1;
	const struct btf_type *type = id > 0 ? btf__type_by_id(script->btf, id) : NULL;
	bool is_signed = type && btf_is_int(type) && btf_int_encoding(type) & BTF_INT_SIGNED;
	u32 value_bits = map->value_size * 8 - (is_signed ? 1 : 0);

	return UINT64_MAX >> (64 - value_bits);
}

static bool set_values(const struct pl_instance *instance, const struct pl_map *map, const struct pl_map_term *term,
		       GError **error)
{
	int cpus = pl_cpus_possible_count();
	g_autofree u64 *values = g_new(u64, cpus);

	if (!pl_map_is_array(map) || map->is_global_data || pl_instance_owns_map(instance, map))
		return pl_fail_span(error, term->map_span,
				    "'%s' is not an array, and .value sets only an array's slots", map->name);
	if (map->value_size > 8 || __builtin_popcount(map->value_size) != 1)
		return pl_fail_span(error, term->map_span,
				    "the values of '%s' have %u bytes; .value sets those of 1, 2, 4 or 8", map->name,
				    map->value_size);
	if (term->number > highest_value(instance->script, map))
		return pl_fail_span(error, term->value_span,
				    "%" PRIu64 " does not fit in the %u-byte values of '%s', which hold up to %" PRIu64,
				    term->number, map->value_size, map->name, highest_value(instance->script, map));
	if (!check_ranges(term, map->entries, error))
		return false;
	for (int cpu = 0; cpu < cpus; cpu++)
		values[cpu] = term->number;
	for (u32 slot = 0; slot < map->entries; slot++)
		if (selects(term, slot) && bpf_map_update_elem(map->fd, &slot, values, BPF_ANY))
			return pl_fail_kernel(error, errno, "cannot set slot %u of '%s'", slot, map->name);
	return true;
}

static void fill_slots(struct pl_output *output, const struct pl_map_term *term, struct pl_channel *channel)
{
	for (u32 slot = 0; slot < output->slot_count; slot++)
		if (!term || selects(term, slot))
			output->slots[slot] = channel;
}

static int find_struct(const struct pl_script *script, const struct pl_map_term *term, GError **error)
{
	const struct btf *btf = script->btf;
	g_auto(pl_nearest) nearest = { .wanted = term->name };

	for (u32 id = 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		const char *name = btf__name_by_offset(btf, type->name_off);

		if (!btf_is_struct(type) && !btf_is_typedef(type))
			continue;
		if (!strcmp(name, term->name))
			return (int)id;
		pl_nearest_offer(&nearest, name);
	}
	pl_fail_span(error, term->value_span,
		     "%s has no struct '%s'%s\n"
		     "clang keeps only the types of global variables, so it may need: struct %s *unused;",
		     script->path, term->name, pl_nearest_hint(&nearest), term->name);
	return -1;
}

static bool set_type(struct pl_instance *instance, struct pl_output *output, const struct pl_map_term *term,
		     GError **error)
{
	g_autofree char *name = pl_instance_event_name(instance, term->map);
	int id = find_struct(instance->script, term, error);

	if (id < 0)
		return false;

	const struct pl_type *type =
		pl_type_from_btf(instance->codegen->catalog->types, instance->script->btf, id, error);

	if (!type)
		return false;

	struct pl_channel *channel =
		pl_channel_of_struct(instance->codegen, name, PL_ROLE_PLAIN, type, &instance->options, error);

	fill_slots(output, NULL, channel);
	return channel != NULL;
}

static bool has_term(const struct pl_instance *instance, const char *map, enum pl_map_option option)
{
	for (guint i = 0; i < term_count(instance); i++)
		if (term_at(instance, i)->option == option && !strcmp(term_at(instance, i)->map, map))
			return true;
	return false;
}

static bool apply(struct pl_instance *instance, const struct pl_map_term *term, GError **error)
{
	const struct pl_map *map = find_map(instance->script, term, error);
	struct pl_output *output = output_of(instance, term->map);

	if (!map)
		return false;
	if (term->option == PL_MAP_VALUE)
		return set_values(instance, map, term, error);
	if (!output)
		return pl_fail_span(error, term->map_span,
				    "'%s' is neither a perf event array nor a ring buffer, so it has no events",
				    map->name);
	if (term->option == PL_MAP_EVENT)
		return check_ranges(term, output->slot_count, error);
	if (has_term(instance, map->name, PL_MAP_EVENT))
		return pl_fail_span(error, term->map_span, ".type gives '%s' an event of its own; leave out .event",
				    map->name);
	return set_type(instance, output, term, error);
}

bool pl_map_terms_apply(struct pl_instance *instance, GError **error)
{
	for (guint i = 0; i < term_count(instance); i++)
		if (!apply(instance, term_at(instance, i), error))
			return false;
	for (guint i = 0; i < instance->outputs->len; i++) {
		struct pl_output *output = instance->outputs->pdata[i];
		const char *map = output->map->name;
		g_autofree char *name = strcmp(map, STDOUT_MAP) ? pl_instance_event_name(instance, map) : g_strdup(map);

		if (output->slots[0] || has_term(instance, map, PL_MAP_EVENT))
			continue;
		fill_slots(output, NULL,
			   pl_channel_new(instance->codegen, name, PL_ROLE_PLAIN, NULL, &instance->options, error));
		if (!output->slots[0])
			return false;
	}
	return true;
}

static struct pl_channel *channel_named(const GArray *outputs, const char *name)
{
	for (guint i = 0; i < outputs->len; i++) {
		const struct pl_named_channel *named = &g_array_index(outputs, struct pl_named_channel, i);

		if (pl_event_spec_answers_to(named->spec, name))
			return named->channel;
	}
	return NULL;
}

static bool reads_counters(const struct pl_instance *instance)
{
	return pl_instance_calls(instance, BPF_FUNC_perf_event_read, ~0U) ||
	       pl_instance_calls(instance, BPF_FUNC_perf_event_read_value, ~0U);
}

static bool fail_no_channel(const GArray *outputs, const struct pl_map_term *term, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = term->name };

	for (guint i = 0; i < outputs->len; i++) {
		const struct pl_event_spec *spec = g_array_index(outputs, struct pl_named_channel, i).spec;

		pl_nearest_offer(&nearest, spec->alias ?: spec->label);
	}
	return pl_fail_span(error, term->value_span,
			    "there is no bpf-output event '%s'%s\nadd one with -e bpf-output/name=%s/", term->name,
			    pl_nearest_hint(&nearest), term->name);
}

bool pl_map_terms_bind_channels(const struct pl_instance *instance, const GArray *outputs, GError **error)
{
	for (guint i = 0; i < term_count(instance); i++) {
		const struct pl_map_term *term = term_at(instance, i);

		if (term->option != PL_MAP_EVENT)
			continue;

		struct pl_output *output = output_of(instance, term->map);
		struct pl_channel *channel = channel_named(outputs, term->name);

		if (!channel && (output->map->type == BPF_MAP_TYPE_RINGBUF || !reads_counters(instance)))
			return fail_no_channel(outputs, term, error);
		fill_slots(output, term, channel);
	}
	return true;
}

bool pl_map_terms_bind_counters(const struct pl_instance *instance, const GArray *outputs,
				struct pl_counter_opener opener, GPtrArray *opened, GError **error)
{
	for (guint i = 0; i < term_count(instance); i++) {
		const struct pl_map_term *term = term_at(instance, i);

		if (term->option != PL_MAP_EVENT || channel_named(outputs, term->name))
			continue;

		const struct pl_map *map = pl_script_map(instance->script, term->map);
		GArray *fds = opener.open(opener.data, term->name, error);

		if (!fds)
			return false;
		g_ptr_array_add(opened, fds);
		for (u32 cpu = 0; cpu < MIN(fds->len, map->entries); cpu++) {
			const int *fd = &g_array_index(fds, int, cpu);

			if (*fd >= 0 && selects(term, cpu) && bpf_map_update_elem(map->fd, &cpu, fd, BPF_ANY))
				return pl_fail_kernel(error, errno, "cannot put the event '%s' in '%s'", term->name,
						      map->name);
		}
	}
	return true;
}
