/*
 * An object's DWARF, which has the local variables and their types. Its BTF has only the types that a map, a global
 * variable or a function's prototype names.
 */
#pragma once

#include "base/nearest.h"
#include "object/functions.h"
#include "values/source_type.h"

/* A variable, over one stretch of its function. */
struct pl_local {
	struct pl_source_type *type;
	Dwarf_Die scope;
	u32 first;     /* the stretch's first instruction */
	bool in_frame; /* and not in a register */
	s64 place;     /* the register's number, or else the offset that DWARF gives: see pl_local_offset() */
};

struct pl_debug_info;

/* Borrows both. Types are made in @types. An object without DWARF has no locals and no structs. */
struct pl_debug_info *pl_debug_info_new(const struct pl_object *object, struct pl_types *types);
void pl_debug_info_free(struct pl_debug_info *info);

typedef struct pl_debug_info pl_debug_info;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_debug_info, pl_debug_info_free)

/* An array of struct pl_local, with those of inlined functions. */
GArray *pl_debug_info_locals(struct pl_debug_info *info, const Elf64_Sym *function);
/* For each of its instructions: whether it comes from an inlined log2(). The caller frees the array. */
bool *pl_debug_info_log2_code(struct pl_debug_info *info, const struct pl_function *function);
/* The struct or typedef of that name, or NULL. @nearest is offered all the others. */
struct pl_source_type *pl_debug_info_struct(struct pl_debug_info *info, const char *name, struct pl_nearest *nearest);
/* @type as an event holds it, or NULL if none can. */
const struct pl_type *pl_debug_info_convert(struct pl_debug_info *info, struct pl_source_type *type);

/* From the frame pointer. Most versions of clang count from the frame's lowest address instead. */
static inline s64 pl_local_offset(const struct pl_local *local, u32 frame_size)
{
	return local->place < 0 ? local->place : local->place - frame_size;
}
