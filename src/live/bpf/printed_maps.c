#include "live/bpf/printed_maps.h"

#include "base/escape.h"
#include "live/bpf/hint_terms.h"
#include "live/bpf/map_dump.h"
#include "live/bpf/map_types.h"
#include "probe/sample.h"

static bool is_declared_to_print(const struct pl_table *table)
{
	bool is_private = table->kind == PL_MAP_KIND_HASH && table->name[0] == '_';

	return table->is_declared && !is_private;
}

static bool is_constant(const struct pl_table *table)
{
	return table->map->is_global_data && !strstr(table->name, ".bss") && !strstr(table->name, ".data");
}

/* Whether its maps are all that a libbpf program has to show. A sample filter has the samples. */
static bool has_only_maps(const struct pl_instance *instance)
{
	if (instance->outputs->len || instance->script->declarations->len)
		return false;
	for (guint i = 0; i < instance->probes->len; i++)
		if (!pl_probe_is_for_libbpf(instance->probes->pdata[i]) ||
		    pl_probe_is_sample_filter(instance->probes->pdata[i]))
			return false;
	return true;
}

/*
 * The calls in progress are in maps that the program deletes from, or that hold only times. And it never writes to a
 * hash that its loader fills.
 */
static bool is_working_state(struct pl_instance *instance, const struct pl_map *map)
{
	const struct pl_map_use *use = pl_instance_map_use(instance, map);

	if (use && use->holds_times)
		return true;
	return use && pl_map_is_hash(map) && (use->is_deleted_from || !use->is_updated);
}

static bool has_shown_globals(struct pl_instance *instance, const struct pl_map *map, bool needs_term)
{
	const struct pl_type *shown = pl_map_shown_globals(instance, map, NULL);

	/* The dump will say what is wrong. */
	if (!shown)
		return true;
	for (u32 i = 0; i < shown->count; i++)
		if (!needs_term || pl_hint_terms_name(instance, shown->members[i].name))
			return true;
	return false;
}

enum role {
	ROLE_HIDDEN,
	ROLE_PRINTED,
	ROLE_WORKING_STATE, /* printed only if nothing else is */
};

/* Without --map-dump. */
static enum role role_of(struct pl_instance *instance, const struct pl_table *table)
{
	const struct pl_map *map = table->map;
	bool shows_results = has_only_maps(instance);

	if (table->is_declared || is_constant(table))
		return is_declared_to_print(table) ? ROLE_PRINTED : ROLE_HIDDEN;
	if (map->is_global_data) {
		bool may_show = shows_results || instance->spec->hint_terms->len;

		return may_show && has_shown_globals(instance, map, !shows_results) ? ROLE_PRINTED : ROLE_HIDDEN;
	}
	/* Its stacks stand beside their ids, where those were found. */
	if (map->type == BPF_MAP_TYPE_STACK_TRACE) {
		const struct pl_map_use *use = pl_instance_map_use(instance, map);

		return use && !use->has_stack_fields && pl_script_is_for_libbpf(instance->script) ? ROLE_PRINTED
												  : ROLE_HIDDEN;
	}
	if (pl_hint_terms_name(instance, map->name))
		return ROLE_PRINTED;
	if (!shows_results)
		return ROLE_HIDDEN;
	return is_working_state(instance, map) ? ROLE_WORKING_STATE : ROLE_PRINTED;
}

static bool add_dump(struct pl_script_set *set, struct pl_instance *instance, const struct pl_table *table,
		     GError **error)
{
	g_autoptr(GError) why = NULL;
	struct pl_map_dump *dump = pl_map_dump_new(instance, table, set->config->interval_ns, &why);

	/* A term is wrong. */
	if (!dump && why->code == PL_ERROR_USAGE) {
		g_propagate_error(error, g_steal_pointer(&why));
		return false;
	}
	if (!dump && is_declared_to_print(table))
		return pl_fail(error, PL_ERROR_SCRIPT, "%s; start its name with _ to keep it from being printed",
			       why->message);
	if (!dump) {
		pl_note(set->env->notes, "%s leaves out '%s': %s", set->config->map_dump ? "--map-dump" : "the output",
			table->name, why->message);
		return true;
	}
	if ((set->config->interval_ns || set->config->may_ask_for_maps) && set->env->preemption.is_on)
		pl_map_dump_use_iterator(dump, set->env->kernel_btf);
	g_ptr_array_add(set->dumps, dump);
	return true;
}

static bool prints_any(struct pl_instance *instance)
{
	for (guint i = 0; i < instance->tables->len; i++)
		if (role_of(instance, instance->tables->pdata[i]) == ROLE_PRINTED)
			return true;
	return false;
}

bool pl_printed_maps_add(struct pl_script_set *set, struct pl_instance *instance, GError **error)
{
	/* probelet's own scripts print no maps. */
	if (!instance->spec)
		return true;

	g_autoptr(GPtrArray) left_out = g_ptr_array_new_with_free_func(g_free);
	bool has_results = prints_any(instance);

	for (guint i = 0; i < instance->tables->len; i++) {
		struct pl_table *table = instance->tables->pdata[i];
		enum role role = role_of(instance, table);

		if ((set->config->map_dump && !is_constant(table)) || (role == ROLE_WORKING_STATE && !has_results))
			role = ROLE_PRINTED;
		table->hides_statics = table->map->is_global_data && !set->config->map_dump;
		if (role == ROLE_PRINTED && !add_dump(set, instance, table, error))
			return false;
		if (role == ROLE_WORKING_STATE)
			g_ptr_array_add(left_out, pl_escaped(table->name));
	}

	g_autofree char *names = left_out->len ? pl_join_with_and(left_out) : NULL;

	if (names)
		pl_note(set->env->notes, "--map-dump also prints the program's working state: %s", names);
	return true;
}
