#include "instance/instance.h"

#include "probe/capture.h"

static void free_output(void *data)
{
	struct pl_output *output = data;

	g_free(output->slots);
	g_free(output);
}

/* "opens" for "tools/opens.c". A leading dot starts no extension. */
static char *stem_of(const char *path)
{
	char *stem = g_path_get_basename(path);
	char *extension = strrchr(stem + 1, '.');

	if (extension)
		*extension = '\0';
	return stem;
}

struct pl_instance *pl_instance_new(struct pl_codegen *codegen, struct pl_script *script, const char *system,
				    const struct pl_event_spec *spec, const struct pl_channel_options *options)
{
	struct pl_instance *instance = g_new(struct pl_instance, 1);

	*instance = (struct pl_instance){
		.codegen = codegen,
		.script = script,
		.spec = spec,
		.options = *options,
		.declared = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.tables = g_ptr_array_new_with_free_func(g_free),
		.outputs = g_ptr_array_new_with_free_func(free_output),
		.captures = g_ptr_array_new_with_free_func((GDestroyNotify)pl_capture_request_free),
		.used_hints = g_hash_table_new(NULL, NULL),
		.captured = g_hash_table_new(NULL, NULL),
		.hits = g_hash_table_new(g_str_hash, g_str_equal),
		.function_names = g_hash_table_new(NULL, NULL),
	};
	if (script) {
		instance->probes = g_ptr_array_ref(script->probes);
		instance->system = system ? g_strdup(system) : stem_of(script->path);
	} else {
		instance->probes = g_ptr_array_new_with_free_func((GDestroyNotify)pl_probe_free);
	}
	return instance;
}

void pl_instance_free(struct pl_instance *instance)
{
	g_ptr_array_unref(instance->probes);
	g_clear_pointer(&instance->script, pl_script_free);
	g_free(instance->system);
	g_free(instance->selected_calls);
	g_hash_table_unref(instance->declared);
	g_ptr_array_unref(instance->tables);
	g_ptr_array_unref(instance->outputs);
	g_ptr_array_unref(instance->captures);
	g_clear_pointer(&instance->map_uses, g_hash_table_unref);
	g_hash_table_unref(instance->used_hints);
	g_hash_table_unref(instance->captured);
	g_hash_table_unref(instance->hits);
	g_hash_table_unref(instance->function_names);
	g_free(instance);
}

char *pl_instance_event_name(const struct pl_instance *instance, const char *name)
{
	return g_strconcat(instance->system, ":", name, NULL);
}

bool pl_instance_calls(const struct pl_instance *instance, u32 id, u32 mask)
{
	for (guint i = 0; i < instance->script->functions->len; i++)
		if (pl_asm_calls(instance->script->functions->pdata[i], id, mask))
			return true;
	return false;
}

const struct pl_map_use *pl_instance_map_use(struct pl_instance *instance, const struct pl_map *map)
{
	if (map->is_legacy || map->is_global_data)
		return NULL;
	if (!instance->map_uses)
		instance->map_uses = pl_map_uses_find(instance->script, instance->codegen->catalog->types);
	return g_hash_table_lookup(instance->map_uses, map->name);
}

bool pl_instance_has_stacks(const struct pl_instance *instance)
{
	for (guint i = 0; i < instance->outputs->len; i++) {
		const struct pl_output *output = instance->outputs->pdata[i];

		for (u32 slot = 0; slot < output->slot_count; slot++)
			if (output->slots[slot] && output->slots[slot]->max_frames)
				return true;
	}
	return instance->takes_stacks || instance->options.max_frames;
}

bool pl_instance_has_copied_ids(const struct pl_instance *instance)
{
	return instance->options.method != PL_STACK_BY_FRAME_POINTERS &&
	       pl_instance_calls(instance, PL_CALL_ID(PL_CALL_STACK, PL_STACK_USER), PL_CALL_KIND_MASK | PL_STACK_USER);
}
