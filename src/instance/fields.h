/* Builds the types of the events that probelet itself defines. */
#pragma once

#include "model/type.h"

extern const struct pl_type pl_type_u8, pl_type_u32, pl_type_u64, pl_type_s64, pl_type_s128, pl_type_string;

/* The fields of a raw record. Start as { .size = the offset of the first field }. */
struct pl_fields {
	GArray *members;
	u32 size;
};

/* Returns the field's offset. @name must live as long as the type. */
u32 pl_fields_add(struct pl_fields *fields, const char *name, const struct pl_type *type);
/* Adds a field where @member says. */
void pl_fields_place(struct pl_fields *fields, struct pl_member member);
const struct pl_type *pl_fields_finish(struct pl_fields *fields, struct pl_types *types);

const struct pl_type *pl_array_of(struct pl_types *types, const struct pl_type *element, u32 count);
