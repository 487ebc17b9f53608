/* From an address to its source line, and to the inlined functions that it is in. */
#pragma once

#include <elfutils/libdw.h>

#include "base/types.h"

struct pl_source_place {
	const char *function; /* NULL for the last place, which is in the function that the address's symbol names */
	const char *file;     /* NULL when it is not known */
	u32 line;
};

struct pl_lines;

/* It borrows @dwarf, which may be NULL. */
struct pl_lines *pl_lines_new(Dwarf *dwarf);
void pl_lines_free(struct pl_lines *lines);

/* At least one place, innermost first. The array is valid until the next call, and its strings as long as @lines. */
const struct pl_source_place *pl_lines_at(struct pl_lines *lines, u64 address);
