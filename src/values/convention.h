/*
 * Where the calling conventions put a function's parameters at its entry, and its results as it returns. Each of these
 * gives pieces to variables that have none yet.
 */
#pragma once

#include "values/variable.h"

/* C and C++. From a parameter whose type does not show how it is passed, the rest get no pieces. */
void pl_c_pass_parameters(GArray *parameters, struct pl_source_type *result);
void pl_c_pass_result(struct pl_variable *result);

/* Rust has no fixed convention. These know the values that every release has passed in the same way, and stop at
 * others. */
void pl_rust_pass_parameters(GArray *parameters, struct pl_source_type *result);
void pl_rust_pass_result(struct pl_variable *result);

/* Go's convention with registers. The results on the stack lie above the parameters, so it takes both. */
void pl_go_pass(GArray *parameters, GArray *results);
/* Go's DWARF may give a piece for each member of a variable, and none for the padding. This moves them apart. */
void pl_go_restore_padding(struct pl_variable *variable);
