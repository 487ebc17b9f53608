/* Finds parameters, variables and their members at a place in the code, from DWARF. */
#pragma once

#include "symbols/location.h"
#include "symbols/places.h"

/* One step from a variable: "->member", ".member" or "[index]". */
struct pl_path_step {
	const char *member; /* NULL for an index */
	s64 index;
};

/* The value of @variable followed by @steps. An array that is not indexed gives its address. */
bool pl_variable_locate(struct pl_binary *binary, const struct pl_place *site, const char *variable,
			const struct pl_path_step *steps, size_t step_count, struct pl_location *location,
			GError **error);
/*
 * The names of the function's parameters in order, and then @with_locals its variables. Floating-point ones are left
 * out, as they are in no register that a probe sees. The strings live as long as @binary.
 */
GPtrArray *pl_variable_names(struct pl_binary *binary, const struct pl_place *site, bool with_locals, GError **error);
/* The function's result as it returns: of its own type where that is known, or else the whole register. */
struct pl_location pl_result_location(const struct pl_place *site);
