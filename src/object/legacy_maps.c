#include "object/legacy_maps.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "kernel/cpus.h"
#include "kernel/rights.h"
#include "object/early_map.h"
#include "object/object.h"

#define SECTION "maps"

/* A script may declare fewer members, or more. */
struct definition {
	u32 type, key_size, value_size, entries, flags;
};

/* perf's bpf_map() declares a struct that has the key and the value. */
static void find_types(const struct btf *btf, struct pl_map *map)
{
	g_autofree char *name = g_strconcat("____btf_map_", map->name, NULL);
	int id = btf ? btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT) : -1;
	const struct btf_type *carrier = id > 0 ? btf__type_by_id(btf, id) : NULL;

	if (carrier && btf_vlen(carrier) == 2) {
		map->key_type_id = btf_members(carrier)[0].type;
		map->value_type_id = btf_members(carrier)[1].type;
	}
}

static struct pl_map *create(struct pl_script *script, const Elf64_Sym *symbol, GError **error)
{
	struct definition definition = { 0 };
	struct pl_map *map = g_new0(struct pl_map, 1);

	memcpy(&definition, pl_object_value(script->object, symbol), MIN(sizeof(definition), symbol->st_size));
	if (definition.type == BPF_MAP_TYPE_PERF_EVENT_ARRAY && !definition.entries)
		definition.entries = pl_cpus_possible_count();
	*map = (struct pl_map){ g_strdup(pl_object_symbol_name(script->object, symbol)),
				definition.type,
				definition.key_size,
				definition.value_size,
				definition.entries,
				.is_legacy = true,
				.fd = -1 };
	g_ptr_array_add(script->maps, map);
	find_types(script->btf, map);

	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = definition.flags);

	map->fd = pl_early_map_take(script->early_map, map, definition.flags);
	if (map->fd < 0)
		map->fd = bpf_map_create(map->type, map->name, map->key_size, map->value_size, map->entries, &options);
	if (map->fd >= 0)
		return map;
	pl_fail_kernel(error, errno,
		       "%s: the kernel refuses the map '%s' (type %u, key_size %u, value_size %u, max_entries %u)",
		       script->path, map->name, map->type, map->key_size, map->value_size, map->entries);
	return NULL;
}

/* @maps holds each map by its offset in the section. */
static bool relocate(struct pl_script *script, Elf64_Shdr *table, u32 maps_index, GHashTable *maps, GError **error)
{
	const struct pl_object *object = script->object;
	const Elf64_Shdr *code = &object->sections[table->sh_info];
	Elf64_Rel *relocations = pl_object_data(object, table);
	size_t kept = 0;

	for (size_t i = 0; i < table->sh_size / sizeof(*relocations); i++) {
		u64 symbol = ELF64_R_SYM(relocations[i].r_info), offset = relocations[i].r_offset;

		if (symbol >= object->symbol_count || object->symbols[symbol].st_shndx != maps_index) {
			relocations[kept++] = relocations[i];
			continue;
		}

		struct bpf_insn *insn = offset < code->sh_size / 8 * 8 && offset % 8 == 0
						? pl_object_data(object, code) + offset
						: NULL;
		const struct pl_map *map = NULL;

		if (insn && insn->code == PL_LOAD_IMM64)
			map = g_hash_table_lookup(maps, GSIZE_TO_POINTER(object->symbols[symbol].st_value + insn->imm));
		if (!map)
			return pl_fail(
				error, PL_ERROR_SCRIPT,
				"%s reads inside a map's definition; pass only the map's address, to the map helpers",
				script->path);
		insn->src_reg = BPF_PSEUDO_MAP_FD;
		insn->imm = map->fd;
	}
	table->sh_size = kept * sizeof(*relocations);
	return true;
}

/* libbpf skips a section that it does not know, so the name loses its first letter, in the BTF too. */
static void hide(struct pl_script *script, Elf64_Shdr *section)
{
	const Elf64_Shdr *types = pl_object_section(script->object, ".BTF");
	int id = script->btf ? btf__find_by_name_kind(script->btf, SECTION, BTF_KIND_DATASEC) : -1;
	u32 size;

	section->sh_name++;
	if (id <= 0)
		return;

	size_t offset = (const u8 *)btf__type_by_id(script->btf, id) - (const u8 *)btf__raw_data(script->btf, &size);
	struct btf_type *type = pl_object_data(script->object, types) + offset;

	if (offset < size)
		type->name_off++;
}

bool pl_legacy_maps_create(struct pl_script *script, GError **error)
{
	const struct pl_object *object = script->object;
	Elf64_Shdr *section = pl_object_section(object, SECTION);
	g_autoptr(GHashTable) maps = g_hash_table_new(NULL, NULL);

	if (!section)
		return true;
	pl_object_for_each_symbol(symbol, object) {
		if (pl_object_section_of(object, symbol) != section || ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT)
			continue;

		struct pl_map *map = create(script, symbol, error);

		if (!map)
			return false;
		g_hash_table_insert(maps, GSIZE_TO_POINTER(symbol->st_value), map);
	}
	for (Elf64_Shdr *table = object->sections; table < object->sections + object->section_count; table++)
		if (table->sh_type == SHT_REL && table->sh_info < object->section_count &&
		    object->sections[table->sh_info].sh_type == SHT_PROGBITS &&
		    object->sections[table->sh_info].sh_flags & SHF_EXECINSTR &&
		    !relocate(script, table, section - object->sections, maps, error))
			return false;
	hide(script, section);
	return true;
}
