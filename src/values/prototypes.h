/* The prototypes of a file's functions, for people to read. */
#pragma once

#include "symbols/binary.h"

/*
 * For each of @symbols, a const struct pl_symbol *, that DWARF describes: what pl_spell_prototype() gives, under that
 * pointer. It reads only the units that hold one of them.
 */
GHashTable *pl_prototypes_of(struct pl_binary *binary, const GPtrArray *symbols);
