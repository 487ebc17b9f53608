/* Finds parameters, local variables and their members at a place in the code, from DWARF. */
#pragma once

#include "symbols/location.h"
#include "symbols/sites.h"

/* One step from a variable: "->member", ".member" or "[index]". */
struct pl_path_step {
	const char *member; /* NULL for an index */
	s64 index;
};

/* The value of @variable followed by @steps. An array that is not indexed gives its address. */
bool pl_variable_locate(struct pl_binary *binary, const struct pl_code_site *site, const char *variable,
			const struct pl_path_step *steps, size_t step_count, struct pl_location *location,
			GError **error);
/* The names of the function's parameters in order, as const char pointers that live as long as @binary. */
GPtrArray *pl_parameter_names(struct pl_binary *binary, const struct pl_code_site *site, GError **error);
