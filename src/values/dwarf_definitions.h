/* Finds the members of a struct that a source file only declares, in the files that define it. */
#pragma once

#include "values/source_type.h"

/* False if no file defines it, or if several do so with different sizes. The first call reads all the files' types. */
bool pl_find_definition(struct pl_source_types *types, Dwarf_Die *declaration, Dwarf_Die *definition);
/* The same by its name, with its namespaces. */
bool pl_find_definition_named(struct pl_source_types *types, const char *name, Dwarf_Die *definition);
