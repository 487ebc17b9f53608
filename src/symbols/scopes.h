/* The functions that DWARF describes, and their inlined copies. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/types.h"

/* A damaged file could nest without end. */
#define PL_MAX_SCOPE_DEPTH 200

#define pl_for_each_child(child, parent)                                                 \
	for (Dwarf_Die child, *more = dwarf_child(parent, &child) ? NULL : &child; more; \
	     more = dwarf_siblingof(&child, &child) ? NULL : &child)

struct pl_scope {
	Dwarf_Die die;
	const struct pl_scope *caller; /* what it is inlined into; NULL for a function that stands alone */
};

typedef void (*pl_scope_fn)(void *data, struct pl_scope *scope);

/* Start with *@cursor as NULL. @dwarf may be NULL too, and then has no units. */
bool pl_next_unit(Dwarf *dwarf, Dwarf_CU **cursor, Dwarf_Die *unit);
/* Visits each function and inlined copy in @unit, and a caller before the copies in it. */
void pl_walk_scopes(Dwarf_Die *unit, pl_scope_fn visit, void *data);
Dwarf_Die pl_scope_host(const struct pl_scope *scope);
/* Where its code is entered; 0 when it has none. */
u64 pl_scope_entry(Dwarf_Die *die);

/* Appends a Dwarf_Die for each parameter and variable that can be seen at @address, the innermost last. */
void pl_collect_variables(Dwarf_Die *scope, u64 address, GArray *variables);

/* The entry that declares what @die is an instance of. */
Dwarf_Die pl_die_origin(Dwarf_Die *die);
/* Whether @pattern, as in pl_name_matches(), names the function. */
bool pl_die_matches(Dwarf_Die *die, const char *pattern);
/* Its mangled name, or NULL. */
const char *pl_die_linkage_name(Dwarf_Die *die);
/* With its namespaces and classes, for a C++ function that has no mangled name. The caller frees it. */
char *pl_die_qualified_name(Dwarf_Die *die);
/* A constant attribute, or @otherwise. */
u64 pl_die_number(Dwarf_Die *die, unsigned int attribute, u64 otherwise);
/* Its type, without typedefs and qualifiers. False for void. */
bool pl_die_type(Dwarf_Die *die, Dwarf_Die *type);
/* Where a member or a base class lies in its parent. False if that is not a constant. */
bool pl_member_bit_offset(Dwarf_Die *member, u64 *offset);
/* Whether @path, from @die's unit, is the file @source or ends with it. @path may be NULL. */
bool pl_source_matches(Dwarf_Die *die, const char *path, const char *source);
/* The file that declares it, or NULL. */
const char *pl_die_file(Dwarf_Die *die);
/* Go lists its results among the parameters. */
bool pl_parameter_is_result(Dwarf_Die *parameter);
/* GCC lists two of its own for all variants of a constructor or a destructor, and the first is passed to none. */
bool pl_parameter_is_hidden(Dwarf_Die *parameter);
