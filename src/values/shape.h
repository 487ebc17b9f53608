/*
 * The shape of an event that shows a function's variables: which pointers are followed, what may be missing, and where
 * each part lies in the record. All copies of a function share one shape, and each has its own steps (values/steps.h).
 */
#pragma once

#include "values/variable.h"

#define PL_MAX_POINTER_DEPTH 8
#define PL_MAX_SHAPE_FIELDS 500
#define PL_MAX_SHAPE_ELEMENTS 64
#define PL_MAX_SHAPE_TEXT 4000

struct pl_shape_limits {
	u32 depth;    /* of pointers to structs */
	u32 fields;   /* a pointer whose struct would pass this many stays an address */
	u32 elements; /* of a vector */
	u32 text;     /* bytes */
};

enum pl_node_kind {
	PL_NODE_BYTES, /* copied as they are: a number, an address, a union or a short array */
	PL_NODE_STRUCT,
	PL_NODE_VARIANTS,
	PL_NODE_POINTER,  /* its one child is what it points to */
	PL_NODE_C_STRING, /* a pointer to text */
	PL_NODE_CHARS,	  /* an array of it */
	PL_NODE_TEXT,	  /* a view of it */
	PL_NODE_SEQUENCE, /* a view or a long array. Its one child, if it has any, stands for each of its first elements
			   */
	PL_NODE_OMITTED,  /* it is too large, or of no type that an event can hold */
};

struct pl_node {
	enum pl_node_kind kind;
	struct pl_source_member source; /* its offset counts from the start of its parent's source */
	GPtrArray *children;
	bool is_guarded;      /* it is an optional. A pointer's child has the pointer's guard */
	u32 state, value;     /* their offsets in the record */
	u32 elements, stride; /* of a SEQUENCE: how many, and the bytes of each in the record */
	/* Private. */
	u32 pointers_left, nesting;
};

struct pl_shape {
	struct pl_node *root; /* a struct, with a child for each variable */
	const struct pl_type *fields;
	struct pl_shape_limits limits;
	bool is_cut; /* the limit on fields has left something out */
};

/*
 * @places has the variables of each copy of the function, which agree in their names and types: a GArray of struct
 * pl_variable. The fields start at @offset in the record.
 */
struct pl_shape *pl_shape_new(struct pl_types *types, const GPtrArray *places, const struct pl_shape_limits *limits,
			      u32 offset);
void pl_shape_free(struct pl_shape *shape);

/* Whether a SEQUENCE is an array with all its elements, which then needs no length. */
static inline bool pl_node_is_whole_array(const struct pl_node *node)
{
	return node->source.type->kind == PL_SOURCE_ARRAY && node->elements &&
	       node->elements == node->source.type->count;
}

/* How many bytes of its parent's source a node reads itself. */
u64 pl_node_source_size(const struct pl_node *node);
