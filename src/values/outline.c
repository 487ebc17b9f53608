#include "values/outline.h"

#include "base/glob.h"
#include "symbols/names.h"
#include "values/dwarf_definitions.h"
#include "values/spelling.h"

/* These also end the cycles of a damaged file. */
#define MAX_DEPTH 16
#define MAX_MEMBERS 100000

struct search {
	const char *pattern;
	struct pl_speller speller;
	struct pl_source_types *types; /* finds what a unit only declares */
	GHashTable *seen;	       /* each unit repeats the types that it uses */
	GPtrArray *outlines;
	u32 members_left;
};

static void clear_member(void *member)
{
	g_free(((struct pl_outline_member *)member)->text);
}

static void free_outline(void *data)
{
	struct pl_outline *outline = data;

	g_array_unref(outline->members);
	g_free(outline->name);
	g_free(outline);
}

GPtrArray *pl_outlines_new(void)
{
	return g_ptr_array_new_with_free_func(free_outline);
}

struct pl_outline *pl_outlines_add(GPtrArray *outlines, char *name, u64 size)
{
	struct pl_outline *outline = g_new(struct pl_outline, 1);

	*outline = (struct pl_outline){ name, size, g_array_new(false, false, sizeof(struct pl_outline_member)) };
	g_array_set_clear_func(outline->members, clear_member);
	g_ptr_array_add(outlines, outline);
	return outline;
}

void pl_outline_add_member(struct pl_outline *outline, u64 bit_offset, u64 bit_size, char *text)
{
	struct pl_outline_member member = { bit_offset / 8, text };

	if (bit_size) {
		member.text = g_strdup_printf("%s : %" PRIu64, text, bit_size);
		g_free(text);
	}
	g_array_append_val(outline->members, member);
}

static bool is_compound(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Replaces a declaration by its definition. False if there is none. */
static bool define(const struct search *search, Dwarf_Die *type)
{
	Dwarf_Die declaration = *type;

	return !dwarf_hasattr(type, DW_AT_declaration) || pl_find_definition(search->types, &declaration, type);
}

/* Whether a typedef or a tag lets the user ask for the member's type by itself. */
static bool has_named_type(Dwarf_Die *member)
{
	Dwarf_Attribute link;
	Dwarf_Die type;

	return dwarf_formref_die(dwarf_attr(member, DW_AT_type, &link), &type) && dwarf_diename(&type);
}

/* Where the members that are being added lie in the outermost type. */
struct position {
	struct pl_outline *outline;
	u64 bit_offset;
	const char *prefix; /* "inner." */
	u32 depth;
	bool in_variant; /* of a Rust enum, which is one member with the variant's fields inside */
};

static void add_members(struct search *search, Dwarf_Die *parent, struct position at);

static void add_member(struct search *search, Dwarf_Die *member, struct position at)
{
	const char *own = dwarf_diename(member) ?: "";
	g_autofree char *name = g_strconcat(at.prefix, own, NULL);
	g_autofree char *prefix = g_strconcat(name, *own ? "." : "", NULL);
	Dwarf_Die type;
	u64 offset;

	/* A static member and a virtual base class have no fixed place. */
	if (dwarf_hasattr(member, DW_AT_declaration) || !pl_member_bit_offset(member, &offset))
		return;
	offset += at.bit_offset;

	bool has_members = pl_die_type(member, &type) && is_compound(&type);
	bool is_nameless = has_members && !dwarf_diename(&type) && !has_named_type(member);

	if (has_members && (!*own || is_nameless || at.in_variant) && define(search, &type))
		add_members(search, &type, (struct position){ at.outline, offset, prefix, at.depth + 1, false });
	else
		pl_outline_add_member(at.outline, offset, pl_die_number(member, DW_AT_bit_size, 0),
				      pl_spell_variable(&search->speller, member, name));
}

static void add_members(struct search *search, Dwarf_Die *parent, struct position at)
{
	pl_for_each_child(child, parent) {
		int tag = dwarf_tag(&child);

		if (at.depth > MAX_DEPTH || !search->members_left)
			return;
		search->members_left--;
		if (tag == DW_TAG_variant_part || tag == DW_TAG_variant)
			add_members(search, &child,
				    (struct position){ at.outline, at.bit_offset, at.prefix, at.depth + 1, true });
		else if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
			 !dwarf_hasattr(&child, DW_AT_artificial))
			add_member(search, &child, at);
	}
}

/* @die is the type, or a typedef of it or of a pointer to it. */
static void add_outline(struct search *search, Dwarf_Die *die)
{
	Dwarf_Die named = *die, type = *die;

	if (dwarf_tag(die) == DW_TAG_typedef && !pl_die_type(die, &type))
		return;
	if (dwarf_tag(&type) == DW_TAG_pointer_type) {
		Dwarf_Die pointer = type;

		if (!pl_die_type(&pointer, &type))
			return;
	}
	if (!is_compound(&type) || !define(search, &type))
		return;
	if (dwarf_diename(&type))
		named = type;

	g_autofree char *name = pl_spell_type_name(&search->speller, &named);
	u64 size = MAX(dwarf_bytesize(&type), 0);
	char *key = g_strdup_printf("%s %" PRIu64 " %" PRIu64, name, size, pl_die_number(&type, DW_AT_decl_line, 0));

	if (!g_hash_table_add(search->seen, key))
		return;
	search->members_left = MAX_MEMBERS;
	add_members(search, &type,
		    (struct position){ pl_outlines_add(search->outlines, g_steal_pointer(&name), size), .prefix = "" });
}

static bool name_matches(const char *pattern, const char *name)
{
	if (!strcmp(pattern, name) || pl_glob_match_string(pattern, name))
		return true;

	g_autofree char *bare = strchr(name, '<') ? pl_name_without_arguments(name) : NULL;

	return bare && pl_glob_match_string(pattern, bare);
}

/* Go's names hold their package: "main.Request". */
static bool matches(const struct search *search, const char *path, const char *name)
{
	const char *dot = search->speller.language == DW_LANG_Go ? strrchr(name, '.') : NULL;

	if (dot && !strpbrk(name, "[{<*") && name_matches(search->pattern, dot + 1))
		return true;
	return name_matches(search->pattern, name) ||
	       (strstr(search->pattern, "::") && name_matches(search->pattern, path));
}

static void search_scope(struct search *search, Dwarf_Die *parent, GString *path, u32 depth)
{
	size_t length = path->len;

	pl_for_each_child(child, parent) {
		bool is_typedef = dwarf_tag(&child) == DW_TAG_typedef;
		bool is_type = is_typedef || (is_compound(&child) && !dwarf_hasattr(&child, DW_AT_declaration));

		if (!is_type && dwarf_tag(&child) != DW_TAG_namespace)
			continue;

		const char *name = dwarf_diename(&child);

		g_string_truncate(path, length);
		g_string_append(path, name ?: "");
		if (is_type && name && matches(search, path->str, name))
			add_outline(search, &child);
		if (!name || dwarf_hasattr(&child, DW_AT_export_symbols))
			g_string_truncate(path, length);
		else
			g_string_append(path, "::");
		if (depth < MAX_DEPTH)
			search_scope(search, &child, path, depth + 1);
	}
	g_string_truncate(path, length);
}

static void search_units(struct search *search, Dwarf *dwarf)
{
	g_autoptr(GString) path = g_string_new(NULL);
	Dwarf_Die unit;

	for (Dwarf_CU *cursor = NULL; pl_next_unit(dwarf, &cursor, &unit);) {
		pl_speller_follow(&search->speller, &unit);
		search_scope(search, &unit, path, 0);
	}
}

GPtrArray *pl_outlines_of_dwarf(Dwarf *dwarf, const char *pattern)
{
	struct pl_types *memory = pl_types_new();
	struct search search = {
		.pattern = pattern,
		.types = pl_source_types_new(memory, dwarf, NULL),
		.seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.outlines = pl_outlines_new(),
	};

	search_units(&search, dwarf);
	/* dwz moves what the files of a package share into one more file. */
	search_units(&search, dwarf_getalt(dwarf));
	pl_speller_clear(&search.speller);
	g_hash_table_unref(search.seen);
	pl_source_types_free(search.types);
	pl_types_free(memory);
	return search.outlines;
}
