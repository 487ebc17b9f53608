#include "symbols/scopes.h"

#include <stdlib.h>

#include "symbols/names.h"

bool pl_next_unit(Dwarf *dwarf, Dwarf_CU **cursor, Dwarf_Die *unit)
{
	Dwarf_Die split;
	u8 type;

	if (!dwarf || dwarf_get_units(dwarf, *cursor, cursor, NULL, &type, unit, &split) != 0)
		return false;
	if (type == DW_UT_skeleton && split.addr)
		*unit = split;
	return true;
}

static void walk(Dwarf_Die *parent, const struct pl_scope *caller, pl_scope_fn visit, void *data, u32 depth)
{
	if (depth > PL_MAX_SCOPE_DEPTH)
		return;
	pl_for_each_child(child, parent) {
		struct pl_scope scope = { .die = child };

		switch (dwarf_tag(&child)) {
		case DW_TAG_inlined_subroutine:
			scope.caller = caller;
			/* fall through */
		case DW_TAG_subprogram:
			visit(data, &scope);
			walk(&child, &scope, visit, data, depth + 1);
			break;
		case DW_TAG_lexical_block:
		case DW_TAG_namespace:
		case DW_TAG_structure_type:
		case DW_TAG_class_type:
			walk(&child, caller, visit, data, depth + 1);
			break;
		default:
			break;
		}
	}
}

void pl_walk_scopes(Dwarf_Die *unit, pl_scope_fn visit, void *data)
{
	walk(unit, NULL, visit, data, 0);
}

Dwarf_Die pl_scope_host(const struct pl_scope *scope)
{
	while (scope->caller)
		scope = scope->caller;
	return scope->die;
}

u64 pl_scope_entry(Dwarf_Die *die)
{
	Dwarf_Addr entry, base, end;

	return dwarf_entrypc(die, &entry) == 0 || dwarf_ranges(die, 0, &base, &entry, &end) > 0 ? entry : 0;
}

Dwarf_Die pl_die_origin(Dwarf_Die *die)
{
	Dwarf_Die origin = *die, next;
	Dwarf_Attribute link;

	for (u32 i = 0; i < PL_MAX_SCOPE_DEPTH; i++, origin = next)
		if (!dwarf_formref_die(dwarf_attr(&origin, DW_AT_abstract_origin, &link)
					       ?: dwarf_attr(&origin, DW_AT_specification, &link),
				       &next))
			break;
	return origin;
}

char *pl_die_qualified_name(Dwarf_Die *die)
{
	Dwarf_Die origin = pl_die_origin(die), *scopes = NULL;
	GString *name = g_string_new(dwarf_diename(die));
	int count = dwarf_getscopes_die(&origin, &scopes);

	for (int i = 1; i < count - 1; i++) {
		g_string_prepend(name, "::");
		g_string_prepend(name, dwarf_diename(&scopes[i]) ?: "(anonymous namespace)");
	}
	free(scopes);
	return g_string_free(name, false);
}

const char *pl_die_linkage_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;

	/* The second is its name before DWARF 4. */
	return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute)
					?: dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
}

/* Finding the qualified name is slow, so this sorts out most functions before. */
static bool may_end_in(const char *pattern, const char *name)
{
	if (!strstr(pattern, "::"))
		return false;

	g_autofree char *bare = pl_name_without_arguments(name);

	return g_str_has_suffix(pattern, name) || g_str_has_suffix(pattern, bare);
}

bool pl_die_matches(Dwarf_Die *die, const char *pattern)
{
	const char *mangled = pl_die_linkage_name(die);
	const char *name = dwarf_diename(die);

	if (mangled && pl_name_matches(pattern, mangled))
		return true;
	if (!name || (mangled && g_str_has_prefix(mangled, "_Z")))
		return false;
	if (!pl_name_matches(pattern, name) && !may_end_in(pattern, name))
		return false;

	g_autofree char *qualified = pl_die_qualified_name(die);

	return pl_name_matches(pattern, qualified);
}

u64 pl_die_number(Dwarf_Die *die, unsigned int attribute, u64 otherwise)
{
	Dwarf_Attribute found;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &value) == 0 ? value : otherwise;
}

bool pl_die_type(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute link;

	if (!dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &link), type) || dwarf_peel_type(type, type) != 0)
		return false;
	/* What a type unit defines is only declared elsewhere. */
	return !dwarf_attr(type, DW_AT_signature, &link) || dwarf_formref_die(&link, type);
}

/* DWARF 2 gives it as an expression. False for one that is more than an addition. */
static bool member_byte_offset(Dwarf_Die *member, u64 *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	*offset = 0;
	if (!dwarf_attr(member, DW_AT_data_member_location, &attribute) || dwarf_formudata(&attribute, offset) == 0)
		return true;
	if (dwarf_getlocation(&attribute, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_plus_uconst)
		return false;
	*offset = ops->number;
	return true;
}

bool pl_member_bit_offset(Dwarf_Die *member, u64 *offset)
{
	if (!member_byte_offset(member, offset))
		return false;
	*offset *= 8;
	/* Before DWARF 5, a bitfield is counted from the high end of its word. */
	if (dwarf_hasattr(member, DW_AT_bit_offset))
		*offset += 8 * pl_die_number(member, DW_AT_byte_size, 0) - pl_die_number(member, DW_AT_bit_offset, 0) -
			   pl_die_number(member, DW_AT_bit_size, 0);
	else
		*offset = pl_die_number(member, DW_AT_data_bit_offset, *offset);
	return true;
}

bool pl_source_matches(Dwarf_Die *die, const char *path, const char *source)
{
	if (!path || !g_str_has_suffix(path, strrchr(source, '/') ? strrchr(source, '/') + 1 : source))
		return false;

	Dwarf_Attribute attribute;
	Dwarf_Die unit;
	const char *directory =
		dwarf_formstring(dwarf_attr_integrate(dwarf_diecu(die, &unit, NULL, NULL), DW_AT_comp_dir, &attribute));
	g_autofree char *root = g_build_filename("/", directory, NULL);
	g_autofree char *whole = g_canonicalize_filename(path, root), *ending = g_canonicalize_filename(source, "/");

	return g_str_has_suffix(whole, ending);
}

/* dwarf_decl_file() takes file 0, which DWARF 5 uses, for none. */
const char *pl_die_file(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word index;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) != 0 ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL) != 0)
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}

bool pl_parameter_is_result(Dwarf_Die *parameter)
{
	Dwarf_Attribute attribute;
	bool flag = false;

	dwarf_formflag(dwarf_attr_integrate(parameter, DW_AT_variable_parameter, &attribute), &flag);
	return flag;
}

bool pl_parameter_is_hidden(Dwarf_Die *parameter)
{
	const char *name = dwarf_diename(parameter) ?: "";

	return strcmp(name, "__in_chrg") == 0 || strcmp(name, "__vtt_parm") == 0;
}

static bool is_variable(Dwarf_Die *die)
{
	return (dwarf_tag(die) == DW_TAG_formal_parameter || dwarf_tag(die) == DW_TAG_variable) && dwarf_diename(die) &&
	       !dwarf_hasattr(die, DW_AT_declaration);
}

static void collect_variables(Dwarf_Die *scope, u64 address, GArray *variables, u32 depth)
{
	pl_for_each_child(child, scope)
		if (is_variable(&child))
			g_array_append_val(variables, child);
	pl_for_each_child(child, scope)
		if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < PL_MAX_SCOPE_DEPTH &&
		    dwarf_haspc(&child, address) == 1)
			collect_variables(&child, address, variables, depth + 1);
}

void pl_collect_variables(Dwarf_Die *scope, u64 address, GArray *variables)
{
	collect_variables(scope, address, variables, 0);
}
