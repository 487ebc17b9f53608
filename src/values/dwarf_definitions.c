#include "values/dwarf_definitions.h"

#include "symbols/scopes.h"

#define MAX_NAMESPACE_DEPTH 16

struct definition {
	Dwarf_Die die;
	bool is_ambiguous;
};

static void add(GHashTable *definitions, const char *name, Dwarf_Die *die)
{
	struct definition *earlier = g_hash_table_lookup(definitions, name);

	if (earlier)
		earlier->is_ambiguous |= dwarf_bytesize(&earlier->die) != dwarf_bytesize(die);
	else
		g_hash_table_insert(definitions, g_strdup(name),
				    g_memdup2(&(struct definition){ *die, false }, sizeof(struct definition)));
}

static void add_children(GHashTable *definitions, Dwarf_Die *parent, GString *path, u32 depth)
{
	size_t length = path->len;

	pl_for_each_child(child, parent) {
		int tag = dwarf_tag(&child);
		bool is_type = tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;

		if (tag != DW_TAG_namespace && (!is_type || !dwarf_diename(&child)))
			continue;
		g_string_truncate(path, length);
		g_string_append(path, dwarf_diename(&child) ?: "(anonymous namespace)");
		if (is_type && !dwarf_hasattr(&child, DW_AT_declaration))
			add(definitions, path->str, &child);
		if (depth < MAX_NAMESPACE_DEPTH)
			add_children(definitions, &child, g_string_append(path, "::"), depth + 1);
	}
	g_string_truncate(path, length);
}

static void add_units(GHashTable *definitions, Dwarf *dwarf)
{
	g_autoptr(GString) path = g_string_new(NULL);
	Dwarf_Die unit;

	for (Dwarf_CU *cursor = NULL; pl_next_unit(dwarf, &cursor, &unit);)
		add_children(definitions, &unit, path, 0);
}

bool pl_find_definition_named(struct pl_source_types *types, const char *name, Dwarf_Die *definition)
{
	if (!types->definitions) {
		types->definitions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
		add_units(types->definitions, types->dwarf);
		/* dwz moves what the files of a package share into one more file. */
		add_units(types->definitions, dwarf_getalt(types->dwarf));
	}

	const struct definition *found = g_hash_table_lookup(types->definitions, name);

	if (!found || found->is_ambiguous)
		return false;
	*definition = found->die;
	return true;
}

bool pl_find_definition(struct pl_source_types *types, Dwarf_Die *declaration, Dwarf_Die *definition)
{
	g_autofree char *name = dwarf_diename(declaration) ? pl_die_qualified_name(declaration) : NULL;

	return name && pl_find_definition_named(types, name, definition);
}
