/*
 * Declares a traced program's types in C, for a script to use. They have the program's layout, whatever its language.
 * A struct behind a pointer is defined only where the script names that pointer.
 *
 *	struct pl_program__peer;
 *	struct pl_program__request {
 *		int id TAG(signature);
 *		char : 8; ...                        padding
 *		struct pl_fixed__text_0_8_16 path TAG(signature);
 *		struct pl_program__peer *peer TAG(signature);
 *	} TAG(signature, route) __attribute__((preserve_access_index));
 *
 * A route is the way from a probe's variable to the struct. A fixed struct is one whose members never move apart.
 * Each struct and member carries a tag, by which a later run finds it in another build: see PL_PROGRAM_TYPE_TAG.
 */
#pragma once

#include "compile/dependencies.h"
#include "values/signature.h"

/* Of a type that the script does not call by its name. */
#define PL_PROGRAM_STRUCT_PREFIX "pl_program__"

struct pl_type_writer;

/* Appends to @prelude. Adds the names that it defines to @dependencies. */
struct pl_type_writer *pl_type_writer_new(GString *prelude, struct pl_dependencies *dependencies);
/* Defines the structs behind the pointers so far. */
void pl_type_writer_define_waiting(struct pl_type_writer *writer);
/* The same, and the macros by which the script's calls tell counted text. */
void pl_type_writer_finish(struct pl_type_writer *writer);
void pl_type_writer_free(struct pl_type_writer *writer);

/* The declaration of a variable, without a semicolon. @route leads to it. The caller frees it. */
char *pl_type_writer_declare(struct pl_type_writer *writer, struct pl_source_type *type, const char *name,
			     const char *route);
/* Defines the structs that the script names and lacks, if the program has them. @function is a probe in that program.
 */
void pl_type_writer_add_named(struct pl_type_writer *writer, struct pl_source_types *types, const char *function);
/* How far the script may reach through what it calls @name. */
enum pl_signature_reach pl_type_writer_reach(const struct pl_type_writer *writer, const char *name);
