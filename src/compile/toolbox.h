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
/* An unknown @name is a usage error that gives the nearest ones. */
const char *pl_builtin_source(const char *name, GError **error);
