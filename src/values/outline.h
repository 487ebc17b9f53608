/* A struct's members, for people to read. */
#pragma once

#include <elfutils/libdw.h>

#include "base/types.h"

struct pl_outline_member {
	u64 offset; /* in bytes */
	char *text; /* "unsigned int urgent : 1" */
};

/* The members of a base class, and those of a struct or union without a name, stand in its place. */
struct pl_outline {
	char *name; /* "struct peer" */
	u64 size;
	GArray *members; /* struct pl_outline_member */
};

/* An array of struct pl_outline *, which owns them. */
GPtrArray *pl_outlines_new(void);
/* These two take the text. @bit_size is 0 unless the member is a bitfield. */
struct pl_outline *pl_outlines_add(GPtrArray *outlines, char *name, u64 size);
void pl_outline_add_member(struct pl_outline *outline, u64 bit_offset, u64 bit_size, char *text);

/*
 * The structs, classes and unions whose name matches the glob, with or without namespaces and a template's arguments.
 * A typedef stands for the one that it is or points to.
 */
GPtrArray *pl_outlines_of_dwarf(Dwarf *dwarf, const char *pattern);
