/* Gives the nodes of a shape their places in the record, and makes the type that describes it. */
#pragma once

#include "values/shape.h"

/* The levels of a union's type tree. What lies deeper is bytes. */
#define PL_PLAIN_DEPTH 5

const struct pl_type *pl_shape_lay_out(struct pl_types *types, struct pl_node *root, u32 offset);
/* The type of bytes that are copied as they are, in which no pointer is followed. */
const struct pl_type *pl_plain_type(struct pl_types *types, struct pl_source_type *source);
/* How many numbers a union shows. */
u64 pl_plain_leaves(struct pl_source_type *type);
