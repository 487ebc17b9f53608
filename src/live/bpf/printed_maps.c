#include "live/bpf/printed_maps.h"

#include "base/escape.h"
#include "live/bpf/hint_terms.h"
#include "live/bpf/map_dump.h"
#include "live/bpf/map_types.h"
#include "probe/sample.h"
#include "object/written.h"

static bool is_declared_to_print(const struct pl_table *table)
{
	bool is_private = table->kind == PL_MAP_KIND_HASH && table->name[0] == '_';

	return table->is_declared && !is_private;
}

static bool is_constant(const struct pl_table *table)
{
	return table->map->is_global_data && !strstr(table->name, ".bss") && !strstr(table->name, ".data");
}

/* A sample filter has the samples to show, and a script with probelet's macros says itself what it prints. */
static bool is_plain_libbpf(const struct pl_instance *instance)
{
	if (instance->script->declarations->len)
		return false;
	for (guint i = 0; i < instance->probes->len; i++)
		if (!pl_probe_is_for_libbpf(instance->probes->pdata[i]) ||
		    pl_probe_is_sample_filter(instance->probes->pdata[i]))
			return false;
	return true;
}

enum role {
	ROLE_HIDDEN,
	ROLE_ASKED_FOR,	    /* by its declaration, or by a term */
	ROLE_RESULT,	    /* of a libbpf program: printed if that has no events */
	ROLE_WORKING_STATE, /* printed only if it has no results either */
};

struct chooser {
	struct pl_instance *instance;
	GHashTable *written; /* the symbols that a plain libbpf program writes to; NULL for any other script */
};

static bool is_written(const struct chooser *chooser, const char *name)
{
	return chooser->written &&
	       g_hash_table_contains(chooser->written, pl_object_symbol(chooser->instance->script->object, name));
}

static enum role role_of_globals(const struct chooser *chooser, const struct pl_map *map)
{
	struct pl_instance *instance = chooser->instance;
	enum role role = ROLE_HIDDEN;

	if (!chooser->written && !instance->spec->hint_terms->len)
		return ROLE_HIDDEN;

	const struct pl_type *shown = pl_map_shown_globals(instance, map, NULL);

	/* The dump will say what is wrong. */
	if (!shown)
		return ROLE_ASKED_FOR;
	for (u32 i = 0; i < shown->count; i++) {
		if (pl_hint_terms_name(instance, shown->members[i].name))
			return ROLE_ASKED_FOR;
		if (is_written(chooser, shown->members[i].name))
			role = ROLE_RESULT;
	}
	return role;
}

/* Without --map-dump. */
static enum role role_of(const struct chooser *chooser, const struct pl_table *table)
{
	struct pl_instance *instance = chooser->instance;
	const struct pl_map *map = table->map;

	if (table->is_declared || is_constant(table) || pl_map_is_libbpfs_own(map))
		return is_declared_to_print(table) ? ROLE_ASKED_FOR : ROLE_HIDDEN;
	if (map->is_global_data)
		return role_of_globals(chooser, map);
	if (pl_hint_terms_name(instance, map->name))
		return ROLE_ASKED_FOR;
	if (!is_written(chooser, map->name))
		return ROLE_HIDDEN;

	const struct pl_map_use *use = pl_instance_map_use(instance, map);

	/* Its stacks stand beside their ids, where those were found. */
	if (map->type == BPF_MAP_TYPE_STACK_TRACE)
		return use && use->has_stack_fields ? ROLE_HIDDEN : ROLE_ASKED_FOR;

	/* Calls in progress are deleted when they end, or are just start times. A per-CPU slot with no type is scratch.
	 */
	bool is_scratch =
		map->type == BPF_MAP_TYPE_PERCPU_ARRAY && !map->value_type_id && map->value_size > sizeof(u64);

	return is_scratch || (use && (use->is_deleted_from || use->holds_times)) ? ROLE_WORKING_STATE : ROLE_RESULT;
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

static bool has_results(const struct chooser *chooser)
{
	const GPtrArray *tables = chooser->instance->tables;

	for (guint i = 0; i < tables->len; i++) {
		enum role role = role_of(chooser, tables->pdata[i]);

		if (role == ROLE_ASKED_FOR || role == ROLE_RESULT)
			return true;
	}
	return false;
}

static GHashTable *find_written(const struct pl_script *script)
{
	g_autoptr(GPtrArray) functions = pl_functions_read(script->object);

	return pl_written_symbols(script->object, functions);
}

static void note_unprinted(const struct pl_script_set *set, const struct pl_instance *instance, const GPtrArray *maps)
{
	g_autofree char *names = maps->len ? pl_join_with_and(maps) : NULL;
	bool calls_printk = pl_instance_calls(instance, BPF_FUNC_trace_printk, ~0U) ||
			    pl_instance_calls(instance, BPF_FUNC_trace_vprintk, ~0U);

	if (names)
		pl_note(set->env->notes, "--map-dump also prints %s", names);
	if (calls_printk && !set->config->show_printk)
		pl_note(set->env->notes, "--printk shows what %s writes with bpf_printk()", instance->script->path);
}

bool pl_printed_maps_add(struct pl_script_set *set, struct pl_instance *instance, GError **error)
{
	/* probelet's own scripts print no maps. */
	if (!instance->spec)
		return true;

	g_autoptr(GHashTable) written = is_plain_libbpf(instance) ? find_written(instance->script) : NULL;
	g_autoptr(GPtrArray) left_out = g_ptr_array_new_with_free_func(g_free);
	const struct chooser chooser = { instance, written };
	bool has_events = instance->outputs->len > 0;
	enum role unasked = has_results(&chooser) ? ROLE_RESULT : ROLE_WORKING_STATE;

	for (guint i = 0; i < instance->tables->len; i++) {
		struct pl_table *table = instance->tables->pdata[i];
		enum role role = role_of(&chooser, table);
		bool is_printed = role == ROLE_ASKED_FOR || (role == unasked && !has_events) ||
				  (set->config->map_dump && !is_constant(table));

		table->hides_statics = table->map->is_global_data && !set->config->map_dump;
		if (is_printed && !add_dump(set, instance, table, error))
			return false;
		/* Nearly every program with events has working state, which is not worth a note. */
		if (!is_printed && role == (has_events ? ROLE_RESULT : ROLE_WORKING_STATE))
			g_ptr_array_add(left_out, table->map->is_global_data ? g_strdup("the global variables")
									     : pl_escaped(table->name));
	}
	if (written)
		note_unprinted(set, instance, left_out);
	return true;
}
