/* Copies of a type in which one part is replaced. Types are shared, so none is ever changed in place. */
#pragma once

#include "model/type.h"

/* Gives the new part, which is no larger, or NULL to fail. */
typedef const struct pl_type *(*pl_type_edit_fn)(void *data, const struct pl_type *part);

/*
 * Edits the part at @path: names with dots between them, or "" for the whole. A name after an array stands for that
 * member of every element. NULL when there is no such part, or @edit has failed.
 */
const struct pl_type *pl_type_edit(struct pl_types *types, const struct pl_type *type, const char *path,
				   pl_type_edit_fn edit, void *data);
/* Gives @hint to the part that starts @offset bytes into @type, if it fits: a stack's to an integer, another to an
 * array. */
const struct pl_type *pl_type_hint_at(struct pl_types *types, const struct pl_type *type, u32 offset,
				      enum pl_hint hint);

struct pl_type *pl_type_copy(struct pl_types *types, const struct pl_type *type);
