/*
 * The sections need no relocating: BPF keeps each addend in place, so an address is an offset in its function's
 * section.
 */
#include "object/debug_info.h"

#include <linux/bpf.h>

#include "model/type_check.h"
#include "symbols/scopes.h"
#include "values/shape_fields.h"

struct pl_debug_info {
	const struct pl_object *object;
	void *image; /* libelf's own, since it writes to a compressed section's header */
	Elf *elf;
	Dwarf *dwarf; /* may be NULL */
	struct pl_source_types *types;
};

struct pl_debug_info *pl_debug_info_new(const struct pl_object *object, struct pl_types *types)
{
	struct pl_debug_info *info = g_new(struct pl_debug_info, 1);

	elf_version(EV_CURRENT);
	info->object = object;
	info->image = g_memdup2(object->image, object->size);
	info->elf = elf_memory(info->image, object->size);
	info->dwarf = dwarf_begin_elf(info->elf, DWARF_C_READ, NULL);
	info->types = pl_source_types_new(types, info->dwarf, NULL);
	return info;
}

void pl_debug_info_free(struct pl_debug_info *info)
{
	pl_source_types_free(info->types);
	dwarf_end(info->dwarf);
	elf_end(info->elf);
	g_free(info->image);
	g_free(info);
}

struct search {
	struct pl_debug_info *info;
	const Elf64_Sym *function;
	GArray *locals;
};

/* False for a variable that is in pieces, or that has to be computed. */
static bool read_place(const Dwarf_Op *steps, size_t count, struct pl_local *local)
{
	if (count != 1)
		return false;
	local->in_frame = steps->atom == DW_OP_fbreg || steps->atom == DW_OP_breg0 + BPF_REG_10;
	local->place = local->in_frame ? (s64)steps->number : steps->atom - DW_OP_reg0;
	return local->in_frame || (local->place >= 0 && local->place < MAX_BPF_REG);
}

static void add_variable(const struct search *search, Dwarf_Die *scope, Dwarf_Die *variable)
{
	struct pl_local local = { .scope = *scope };
	Dwarf_Attribute location;
	Dwarf_Addr base, start, end;
	Dwarf_Op *steps;
	size_t count;

	if (!dwarf_attr(variable, DW_AT_location, &location))
		return;
	local.type = pl_source_type_of(search->info->types, variable);
	for (ptrdiff_t next = 0; true;) {
		next = dwarf_getlocations(&location, next, &base, &start, &end, &steps, &count);
		if (next <= 0)
			return;
		/* One location for the whole scope has no range. */
		if (end == (Dwarf_Addr)-1)
			start = pl_scope_entry(scope);
		local.first =
			(MAX(start, search->function->st_value) - search->function->st_value) / sizeof(struct bpf_insn);
		if (read_place(steps, count, &local))
			g_array_append_val(search->locals, local);
	}
}

static void add_scope(const struct search *search, Dwarf_Die *scope, u32 depth)
{
	pl_for_each_child(child, scope) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
			add_variable(search, scope, &child);
		if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) && depth < PL_MAX_SCOPE_DEPTH)
			add_scope(search, &child, depth + 1);
	}
}

static bool find_function(const struct pl_debug_info *info, const Elf64_Sym *function, Dwarf_Die *found)
{
	const char *name = pl_object_symbol_name(info->object, function);
	Dwarf_CU *cursor = NULL;
	Dwarf_Die unit;

	while (pl_next_unit(info->dwarf, &cursor, &unit)) {
		pl_for_each_child(child, &unit) {
			*found = child;
			if (dwarf_tag(found) == DW_TAG_subprogram && dwarf_hasattr(found, DW_AT_low_pc) &&
			    !g_strcmp0(dwarf_diename(found), name))
				return true;
		}
	}
	return false;
}

GArray *pl_debug_info_locals(struct pl_debug_info *info, const Elf64_Sym *function)
{
	const struct search search = { info, function, g_array_new(false, false, sizeof(struct pl_local)) };
	Dwarf_Die scope;

	if (find_function(info, function, &scope))
		add_scope(&search, &scope, 0);
	return search.locals;
}

static void mark_log2_code(const struct pl_function *function, Dwarf_Die *scope, bool *marks, u32 depth)
{
	pl_for_each_child(child, scope) {
		if (dwarf_tag(&child) == DW_TAG_inlined_subroutine && pl_is_log2_name(dwarf_diename(&child) ?: "")) {
			for (u32 i = 0; i < function->count; i++)
				marks[i] |= dwarf_haspc(&child,
							function->symbol->st_value + i * sizeof(struct bpf_insn)) > 0;
		} else if (depth < PL_MAX_SCOPE_DEPTH) {
			mark_log2_code(function, &child, marks, depth + 1);
		}
	}
}

bool *pl_debug_info_log2_code(struct pl_debug_info *info, const struct pl_function *function)
{
	bool *marks = g_new0(bool, function->count);
	Dwarf_Die scope;

	if (find_function(info, function->symbol, &scope))
		mark_log2_code(function, &scope, marks, 0);
	return marks;
}

static struct pl_source_type *find_struct(struct pl_debug_info *info, Dwarf_Die *scope, const char *name,
					  struct pl_nearest *nearest, u32 depth)
{
	pl_for_each_child(child, scope) {
		int tag = dwarf_tag(&child);
		bool is_type = (tag == DW_TAG_structure_type || tag == DW_TAG_typedef) && dwarf_diename(&child);
		bool is_scope = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
		struct pl_source_type *found = NULL;

		if (is_type && !strcmp(dwarf_diename(&child), name))
			found = tag == DW_TAG_typedef ? pl_source_type_of(info->types, &child)
						      : pl_source_type_from_die(info->types, &child);
		else if (is_type)
			pl_nearest_offer(nearest, dwarf_diename(&child));
		else if (is_scope && depth < PL_MAX_SCOPE_DEPTH)
			found = find_struct(info, &child, name, nearest, depth + 1);
		if (found && found->kind == PL_SOURCE_STRUCT)
			return found;
	}
	return NULL;
}

struct pl_source_type *pl_debug_info_struct(struct pl_debug_info *info, const char *name, struct pl_nearest *nearest)
{
	struct pl_source_type *found = NULL;
	Dwarf_CU *cursor = NULL;
	Dwarf_Die unit;

	while (!found && pl_next_unit(info->dwarf, &cursor, &unit))
		found = find_struct(info, &unit, name, nearest, 0);
	return found;
}

static bool is_sound(GHashTable *checker, const struct pl_type *type)
{
	if (type->element && !is_sound(checker, type->element))
		return false;
	for (u32 i = 0; pl_type_is_compound(type) && i < type->count; i++)
		if (!is_sound(checker, type->members[i].type))
			return false;
	return pl_type_check(checker, type, NULL);
}

const struct pl_type *pl_debug_info_convert(struct pl_debug_info *info, struct pl_source_type *type)
{
	g_autoptr(GHashTable) checker = pl_type_checker_new();

	if (type->size > PL_MAX_TYPE_SIZE || pl_plain_leaves(type) > PL_MAX_TYPE_VALUES)
		return NULL;

	const struct pl_type *plain = pl_plain_type(info->types->memory, type);

	return is_sound(checker, plain) ? plain : NULL;
}
