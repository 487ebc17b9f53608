/* Counts samples by a path of names: a stack from its root, or the columns of a table. Its size is bounded. */
#pragma once

#include "base/types.h"

#define PL_CALL_TREE_LIMIT 500000
#define PL_CALL_ROOT 0

enum pl_call_kind {
	PL_CALL_HEADING, /* an event or a command */
	PL_CALL_USER,
	PL_CALL_KERNEL,
	PL_CALL_PYTHON,
	PL_CALL_KIND_COUNT,
};

struct pl_call_name {
	enum pl_call_kind kind;
	char text[]; /* traced data: escape it */
};

struct pl_call_node {
	const struct pl_call_name *name; /* NULL for the root */
	u64 samples;			 /* with those of its children */
	double period;
	double weight;	/* for pictures: see pl_call_tree_weigh() */
	bool is_uneven; /* its samples differ in their periods; once weighed, those of its event do */
	u32 parent;
	u32 first_child, next_sibling; /* set by pl_call_tree_link(); 0 for none */
};

struct pl_call_tree {
	GArray *nodes;	  /* struct pl_call_node; a parent comes before its children */
	u64 cut;	  /* samples whose path ends early, because the tree was full */
	bool is_weighted; /* the periods are amounts in their own right, even where they are all the same */
	/* Private. */
	GHashTable *names[PL_CALL_KIND_COUNT];
	u32 *slots;
};

void pl_call_tree_init(struct pl_call_tree *tree);
void pl_call_tree_clear(struct pl_call_tree *tree);

static inline struct pl_call_node *pl_call_node(const struct pl_call_tree *tree, u32 index)
{
	return &g_array_index(tree->nodes, struct pl_call_node, index);
}

/* Finds or adds a node, and counts nothing. PL_CALL_ROOT when the tree is full. */
u32 pl_call_tree_child(struct pl_call_tree *tree, u32 parent, enum pl_call_kind kind, const char *text);

/* One sample on its way down from the root. */
struct pl_call_path {
	struct pl_call_tree *tree;
	u64 period;
	u32 node;
	bool is_cut;
};

struct pl_call_path pl_call_path_start(struct pl_call_tree *tree, u64 period);
void pl_call_path_add(struct pl_call_path *path, enum pl_call_kind kind, const char *text);

/* Call once, after the last sample. Each node's children are then in the order of their names. */
void pl_call_tree_link(struct pl_call_tree *tree);
/*
 * After the linking. Each child of the root is an event. Below one, a node's weight is its share of the event's
 * periods, in units of the event's average sample. So where all periods are equal, it is the number of samples.
 */
void pl_call_tree_weigh(struct pl_call_tree *tree);
/* Of the samples whose path ends at the node: their number or, if it is uneven, the sum of their periods. */
u64 pl_call_node_own(const struct pl_call_tree *tree, const struct pl_call_node *node);
/* The node after @index in a depth-first walk, or PL_CALL_ROOT at the end. It keeps *@depth up. */
u32 pl_call_tree_next(const struct pl_call_tree *tree, u32 index, bool into_children, u32 *depth);
