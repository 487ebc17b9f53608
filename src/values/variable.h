/* The parameters, results and local variables of a function: their types, and where their bytes are at one place. */
#pragma once

#include "symbols/expression.h"
#include "values/source_type.h"

struct pl_variable {
	const char *name;
	struct pl_source_type *type;
	GArray *pieces; /* struct pl_piece, in order. The bytes that none of them has are optimised out */
};

/* An empty array of struct pl_variable. */
GArray *pl_variables_new(void);
/* Adds one without pieces. The result is valid until the next is added. */
struct pl_variable *pl_variables_add(GArray *variables, const char *name, struct pl_source_type *type);
struct pl_variable *pl_variables_find(const GArray *variables, const char *name);
/* By its name in a script. */
struct pl_variable *pl_variables_find_in_c(const GArray *variables, const char *c_name);

/* @location gives those bytes, or with @in_memory their address. */
void pl_variable_add_piece(struct pl_variable *variable, u32 offset, u32 size, struct pl_location location,
			   bool in_memory);
void pl_variable_add_missing(struct pl_variable *variable, u32 offset, u32 size, enum pl_whereabouts why);
/* A script gets a variable of up to so many words as a value. It gets the address of a larger one, and of an array. */
#define PL_MAX_VARIABLE_WORDS 4

static inline bool pl_variable_is_given_by_address(const struct pl_source_type *type)
{
	return type->kind == PL_SOURCE_ARRAY || type->size > PL_MAX_VARIABLE_WORDS * sizeof(u64);
}

static inline u32 pl_variable_words(const struct pl_source_type *type)
{
	if (pl_variable_is_given_by_address(type) || (type->view.kind == PL_VIEW_POINTER && !type->view.data_offset))
		return 1;
	return MAX(PL_ROUND_UP(type->size, sizeof(u64)) / sizeof(u64), 1);
}

/* All of it, in one piece. */
bool pl_variable_is_in_memory(const struct pl_variable *variable);
/* Whether it has a known place, and lies within what a probe can put together of a variable that is in pieces. */
bool pl_piece_is_usable(const struct pl_variable *variable, const struct pl_piece *piece);
/* PL_KNOWN_PLACE if all the @size bytes at @offset have one; else why the first does not. */
enum pl_whereabouts pl_variable_whereabouts(const struct pl_variable *variable, u64 offset, u64 size);

/*
 * What a probe at @place sees: the parameters, and inside a function its local variables too. Without debug
 * information, the argument registers as arg0 and so on. Sets the late address of an entry that needs one.
 */
GArray *pl_variables_at(struct pl_source_types *types, struct pl_binary *binary, struct pl_place *place);
/* What the function that is entered at @place returns: one variable called "result", or none. */
GArray *pl_result_at(struct pl_source_types *types, struct pl_binary *binary, const struct pl_place *place);
