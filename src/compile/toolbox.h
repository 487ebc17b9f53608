/* The scripts that the binary carries, which run by their bare names. */
#pragma once

#include "base/error.h"

struct pl_builtin {
	char *name;
	char *summary; /* the first line of its opening comment */
	const char *source;
};

/* An array of struct pl_builtin, by name. */
GArray *pl_builtin_list(void);
/* Fails if @name is a tool of BCC or bpftrace that built-in scripts stand in for, and says which ones do. */
bool pl_builtin_check_not_a_tool(const char *name, GError **error);
/* An unknown @name is a usage error that gives the scripts for a tool of that name, or else the nearest names. */
const char *pl_builtin_source(const char *name, GError **error);
