#include "values/variable.h"
#include "runtime/steps.h"
#include "values/signature.h"

static void clear_variable(void *variable)
{
	g_array_unref(((struct pl_variable *)variable)->pieces);
}

GArray *pl_variables_new(void)
{
	GArray *variables = g_array_new(false, false, sizeof(struct pl_variable));

	g_array_set_clear_func(variables, clear_variable);
	return variables;
}

struct pl_variable *pl_variables_add(GArray *variables, const char *name, struct pl_source_type *type)
{
	const struct pl_variable variable = { pl_types_strdup(type->owner->memory, name), type,
					      g_array_new(false, false, sizeof(struct pl_piece)) };

	g_array_append_val(variables, variable);
	return &g_array_index(variables, struct pl_variable, variables->len - 1);
}

struct pl_variable *pl_variables_find(const GArray *variables, const char *name)
{
	for (guint i = 0; i < variables->len; i++)
		if (strcmp(g_array_index(variables, struct pl_variable, i).name, name) == 0)
			return &g_array_index(variables, struct pl_variable, i);
	return NULL;
}

struct pl_variable *pl_variables_find_in_c(const GArray *variables, const char *c_name)
{
	for (guint i = 0; i < variables->len; i++) {
		g_autofree char *name = pl_c_name(g_array_index(variables, struct pl_variable, i).name);

		if (strcmp(name, c_name) == 0)
			return &g_array_index(variables, struct pl_variable, i);
	}
	return NULL;
}

void pl_variable_add_piece(struct pl_variable *variable, u32 offset, u32 size, struct pl_location location,
			   bool in_memory)
{
	const struct pl_piece piece = { offset, size, PL_KNOWN_PLACE, { location, .in_memory = in_memory } };

	g_array_append_val(variable->pieces, piece);
}

void pl_variable_add_missing(struct pl_variable *variable, u32 offset, u32 size, enum pl_whereabouts why)
{
	const struct pl_piece piece = { offset, size, .whereabouts = why };

	g_array_append_val(variable->pieces, piece);
}

bool pl_variable_is_in_memory(const struct pl_variable *variable)
{
	const struct pl_piece *first = (const void *)variable->pieces->data;

	return variable->pieces->len == 1 && !first->offset && first->whereabouts == PL_KNOWN_PLACE &&
	       first->storage.in_memory;
}

bool pl_piece_is_usable(const struct pl_variable *variable, const struct pl_piece *piece)
{
	if (piece->whereabouts != PL_KNOWN_PLACE)
		return false;
	return pl_variable_is_in_memory(variable) ||
	       (u64)piece->offset + piece->size + sizeof(u64) <= PL_CAPTURE_WORK_SIZE;
}

enum pl_whereabouts pl_variable_whereabouts(const struct pl_variable *variable, u64 offset, u64 size)
{
	u64 end = offset + size;

	for (guint i = 0; offset < end && i < variable->pieces->len; i++) {
		const struct pl_piece *piece = &g_array_index(variable->pieces, struct pl_piece, i);

		if (offset < piece->offset || offset >= piece->offset + piece->size)
			continue;
		if (piece->whereabouts != PL_KNOWN_PLACE)
			return piece->whereabouts;
		if (!pl_piece_is_usable(variable, piece))
			return PL_BEYOND_REACH;
		offset = piece->offset + piece->size;
	}
	return offset >= end ? PL_KNOWN_PLACE : PL_OPTIMISED_OUT;
}
