#include "symbols/lines.h"

#include "symbols/names.h"
#include "symbols/scopes.h"

#define MAX_CACHED_ADDRESSES 262144

struct unit_range {
	u64 start, end;
	Dwarf_Die unit;
};

struct pl_lines {
	GArray *ranges;	    /* sorted; clang writes no .debug_aranges, which would say the same */
	GHashTable *places; /* by address */
	GStringChunk *strings;
};

static int compare_ranges(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static void add_ranges(GArray *ranges, Dwarf_Die *unit)
{
	Dwarf_Addr base, start, end;

	/* What the linker has thrown away starts at 0. */
	for (ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;)
		if (start && start < end)
			g_array_append_vals(ranges, &(struct unit_range){ start, end, *unit }, 1);
}

struct pl_lines *pl_lines_new(Dwarf *dwarf)
{
	struct pl_lines *lines = g_new(struct pl_lines, 1);
	Dwarf_Die unit;

	lines->ranges = g_array_new(false, false, sizeof(struct unit_range));
	lines->places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	lines->strings = g_string_chunk_new(4096);
	for (Dwarf_CU *cursor = NULL; pl_next_unit(dwarf, &cursor, &unit);)
		add_ranges(lines->ranges, &unit);
	g_array_sort(lines->ranges, compare_ranges);
	return lines;
}

void pl_lines_free(struct pl_lines *lines)
{
	if (!lines)
		return;
	g_array_unref(lines->ranges);
	g_hash_table_unref(lines->places);
	g_string_chunk_free(lines->strings);
	g_free(lines);
}

static int compare_with_range(const void *address, const void *element)
{
	const struct unit_range *range = element;

	return (*(const u64 *)address >= range->end) - (*(const u64 *)address < range->start);
}

static const char *keep_path(struct pl_lines *lines, Dwarf_Die *unit, const char *path)
{
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute));

	if (!path)
		return NULL;
	/* A distribution's build makes the directory itself relative, and libdw has then put it in already. */
	if (path[0] != '/' && (!directory || directory[0] != '/'))
		return g_string_chunk_insert_const(lines->strings, path);

	g_autofree char *whole = g_canonicalize_filename(path, path[0] == '/' ? "/" : directory);

	return g_string_chunk_insert_const(lines->strings, whole);
}

static const char *keep_name(struct pl_lines *lines, Dwarf_Die *function)
{
	const char *mangled = pl_die_linkage_name(function);
	g_autofree char *name = mangled ? pl_demangle(mangled) : NULL;

	if (!name)
		name = dwarf_diename(function) ? pl_die_qualified_name(function) : g_strdup("[unknown]");
	return g_string_chunk_insert_const(lines->strings, name);
}

static const char *file_of_call(Dwarf_Die *unit, Dwarf_Die *copy)
{
	Dwarf_Files *files;

	if (dwarf_getsrcfiles(unit, &files, NULL) != 0)
		return NULL;
	return dwarf_filesrc(files, pl_die_number(copy, DW_AT_call_file, UINT32_MAX), NULL, NULL);
}

/* Appends the inlined copies that hold @address, outermost first. Returns whether a scope in @parent holds it. */
static bool find_copies(Dwarf_Die *parent, u64 address, GArray *copies, u32 depth)
{
	if (depth > PL_MAX_SCOPE_DEPTH)
		return false;
	pl_for_each_child(child, parent) {
		int tag = dwarf_tag(&child);
		bool is_code =
			tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;

		if (is_code && dwarf_haspc(&child, address) > 0) {
			if (tag == DW_TAG_inlined_subroutine)
				g_array_append_val(copies, child);
			find_copies(&child, address, copies, depth + 1);
			return true;
		}
		if ((tag == DW_TAG_namespace || tag == DW_TAG_module) &&
		    find_copies(&child, address, copies, depth + 1))
			return true;
	}
	return false;
}

static struct pl_source_place *read_places(struct pl_lines *lines, Dwarf_Die *unit, u64 address)
{
	g_autoptr(GArray) copies = g_array_new(false, false, sizeof(Dwarf_Die));
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	const char *file = dwarf_linesrc(row, NULL, NULL);
	int line = 0;

	dwarf_lineno(row, &line);
	find_copies(unit, address, copies, 0);

	struct pl_source_place *places = g_new(struct pl_source_place, copies->len + 1);

	/* Each copy says where its caller called it. */
	for (guint i = 0; i < copies->len; i++) {
		Dwarf_Die *copy = &g_array_index(copies, Dwarf_Die, copies->len - 1 - i);

		places[i] = (struct pl_source_place){ keep_name(lines, copy), keep_path(lines, unit, file), line };
		file = file_of_call(unit, copy);
		line = (int)pl_die_number(copy, DW_AT_call_line, 0);
	}
	places[copies->len] = (struct pl_source_place){ NULL, keep_path(lines, unit, file), line };
	return places;
}

const struct pl_source_place *pl_lines_at(struct pl_lines *lines, u64 address)
{
	static const struct pl_source_place nowhere = { 0 };
	struct pl_source_place *places = g_hash_table_lookup(lines->places, GSIZE_TO_POINTER(address));

	if (places || !lines->ranges->len)
		return places ?: &nowhere;

	struct unit_range *range =
		bsearch(&address, lines->ranges->data, lines->ranges->len, sizeof(*range), compare_with_range);

	if (!range)
		return &nowhere;
	if (g_hash_table_size(lines->places) == MAX_CACHED_ADDRESSES)
		g_hash_table_remove_all(lines->places);
	places = read_places(lines, &range->unit, address);
	g_hash_table_insert(lines->places, GSIZE_TO_POINTER(address), places);
	return places;
}
