#include "live/bpf/map_types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "instance/fields.h"
#include "live/bpf/hint_terms.h"
#include "model/type_edit.h"
#include "object/object.h"

/* A section of global variables reads as a struct of them. */
static const struct pl_type *variables_type(struct pl_types *types, const struct btf *btf,
					    const struct btf_type *section, GError **error)
{
	struct pl_fields fields = { .size = section->size };
	bool sound = true;

	for (int i = 0; sound && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];
		const char *name = btf__name_by_offset(btf, btf__type_by_id(btf, variable->type)->name_off);
		struct pl_member member = { pl_types_strdup(types, name),
					    pl_type_from_btf(types, btf, variable->type, error), variable->offset * 8,
					    0 };

		sound = member.type != NULL;
		if (sound)
			pl_fields_place(&fields, member);
	}

	const struct pl_type *type = pl_fields_finish(&fields, types);

	return sound ? type : NULL;
}

const struct pl_type *pl_map_declared_type(const struct pl_script *script, struct pl_types *types,
					   const struct pl_map *map, enum pl_map_part part, GError **error)
{
	static const struct pl_type u16_type = { .name = "u16", .size = 2 };
	static const struct pl_type *const numbers[] = {
		[1] = &pl_type_u8, [2] = &u16_type, [4] = &pl_type_u32, [8] = &pl_type_u64
	};
	const struct btf *btf = map->is_global_data ? bpf_object__btf(script->loaded) : script->btf;
	u32 id = part == PL_PART_KEY ? map->key_type_id : map->value_type_id;
	u32 size = part == PL_PART_KEY ? map->key_size : map->value_size;

	if (id && btf_is_datasec(btf__type_by_id(btf, id)))
		return variables_type(types, btf, btf__type_by_id(btf, id), error);
	if (id && btf__resolve_size(btf, id) == size)
		return pl_type_from_btf(types, btf, id, error);
	return size < G_N_ELEMENTS(numbers) && numbers[size] ? numbers[size] : pl_array_of(types, &pl_type_u8, size);
}

static const struct pl_type *with_found_hints(struct pl_instance *instance, const struct pl_map *map,
					      enum pl_map_part part, const struct pl_type *type)
{
	const struct pl_map_use *use = pl_script_is_for_libbpf(instance->script) || instance->has_stack_maps
					       ? pl_instance_map_use(instance, map)
					       : NULL;

	for (guint i = 0; use && i < use->fields->len; i++) {
		const struct pl_found_field *field = &g_array_index(use->fields, struct pl_found_field, i);

		if (field->part == part)
			type = pl_type_hint_at(instance->codegen->catalog->types, type, field->offset, field->hint);
	}
	return type;
}

const struct pl_type *pl_map_shown_type(struct pl_instance *instance, const struct pl_map *map, enum pl_map_part part,
					GError **error)
{
	static const struct pl_type stack_id = { .hint = PL_HINT_STACK, .name = "u32", .size = sizeof(u32) };

	if (map->type == BPF_MAP_TYPE_STACK_TRACE)
		return part == PL_PART_KEY ? &pl_type_u32 : &stack_id;

	const struct pl_type *type =
		pl_map_declared_type(instance->script, instance->codegen->catalog->types, map, part, error);
	g_autofree char *root = g_strconcat(map->name, part == PL_PART_KEY ? ".key" : ".value", NULL);

	if (!type)
		return NULL;
	return pl_hint_terms_apply(instance, map->is_global_data ? "" : root,
				   with_found_hints(instance, map, part, type), error);
}

const struct pl_type *pl_map_shown_globals(struct pl_instance *instance, const struct pl_map *map, GError **error)
{
	const struct pl_type *all = pl_map_shown_type(instance, map, PL_PART_VALUE, error);
	struct pl_fields fields = { .size = map->value_size };

	if (!all)
		return NULL;
	for (u32 i = 0; all->kind == PL_TYPE_STRUCT && i < all->count; i++) {
		const char *name = all->members[i].name;
		const Elf64_Sym *symbol = pl_object_symbol(instance->script->object, name);

		if ((symbol && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL) || pl_hint_terms_name(instance, name))
			pl_fields_place(&fields, all->members[i]);
	}
	return pl_fields_finish(&fields, instance->codegen->catalog->types);
}

const struct pl_type *pl_map_shown_event(struct pl_instance *instance, const struct pl_map *map,
					 const struct pl_type *sent, GError **error)
{
	return pl_hint_terms_apply(instance, map->name, with_found_hints(instance, map, PL_PART_VALUE, sent), error);
}
