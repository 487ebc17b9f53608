#include "output/profile/call_tree.h"

#define SLOT_BITS 20
#define SLOT_COUNT (1U << SLOT_BITS)

G_STATIC_ASSERT(SLOT_COUNT >= 2 * PL_CALL_TREE_LIMIT);

void pl_call_tree_init(struct pl_call_tree *tree)
{
	*tree = (struct pl_call_tree){
		.nodes = g_array_new(false, true, sizeof(struct pl_call_node)),
		.slots = g_new0(u32, SLOT_COUNT),
	};
	g_array_set_size(tree->nodes, 1);
	for (u32 kind = 0; kind < PL_CALL_KIND_COUNT; kind++)
		tree->names[kind] = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
}

void pl_call_tree_clear(struct pl_call_tree *tree)
{
	for (u32 kind = 0; kind < PL_CALL_KIND_COUNT; kind++)
		g_hash_table_unref(tree->names[kind]);
	g_array_unref(tree->nodes);
	g_free(tree->slots);
}

static void count(struct pl_call_path *path, u32 index)
{
	struct pl_call_node *node = pl_call_node(path->tree, index);

	node->is_uneven |= node->samples && node->period != (double)node->samples * (double)path->period;
	node->samples++;
	node->period += (double)path->period;
	path->node = index;
}

struct pl_call_path pl_call_path_start(struct pl_call_tree *tree, u64 period)
{
	struct pl_call_path path = { .tree = tree, .period = period };

	count(&path, PL_CALL_ROOT);
	return path;
}

static const struct pl_call_name *find_name(struct pl_call_tree *tree, enum pl_call_kind kind, const char *text,
					    bool may_add)
{
	struct pl_call_name *name = g_hash_table_lookup(tree->names[kind], text);

	if (!name && may_add) {
		size_t size = strlen(text) + 1;

		name = g_malloc(sizeof(*name) + size);
		name->kind = kind;
		g_hash_table_insert(tree->names[kind], memcpy(name->text, text, size), name);
	}
	return name;
}

/* The slot that holds the node with this parent and name, or the empty one where it belongs. */
static u32 *find_slot(const struct pl_call_tree *tree, u32 parent, const struct pl_call_name *name)
{
	u32 at = ((uintptr_t)name ^ (u64)parent << 40 ^ parent) * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);

	for (; tree->slots[at]; at = (at + 1) % SLOT_COUNT) {
		const struct pl_call_node *node = pl_call_node(tree, tree->slots[at]);

		if (node->parent == parent && node->name == name)
			break;
	}
	return &tree->slots[at];
}

u32 pl_call_tree_child(struct pl_call_tree *tree, u32 parent, enum pl_call_kind kind, const char *text)
{
	bool has_room = tree->nodes->len < PL_CALL_TREE_LIMIT;
	struct pl_call_node child = { .name = find_name(tree, kind, text, has_room), .parent = parent };
	u32 *slot = find_slot(tree, child.parent, child.name);

	if (!*slot && has_room) {
		*slot = tree->nodes->len;
		g_array_append_val(tree->nodes, child);
	}
	return *slot;
}

void pl_call_path_add(struct pl_call_path *path, enum pl_call_kind kind, const char *text)
{
	if (path->is_cut)
		return;

	u32 child = pl_call_tree_child(path->tree, path->node, kind, text);

	path->is_cut = child == PL_CALL_ROOT;
	path->tree->cut += path->is_cut;
	if (!path->is_cut)
		count(path, child);
}

static int compare_names(const void *left, const void *right, void *tree)
{
	const struct pl_call_name *a = pl_call_node(tree, *(const u32 *)left)->name;
	const struct pl_call_name *b = pl_call_node(tree, *(const u32 *)right)->name;

	return strcmp(a->text, b->text) ?: (int)a->kind - (int)b->kind;
}

void pl_call_tree_link(struct pl_call_tree *tree)
{
	u32 *order = tree->slots, children = tree->nodes->len - 1;

	for (u32 i = 0; i < children; i++)
		order[i] = i + 1;
	qsort_r(order, children, sizeof(*order), compare_names, tree);
	for (u32 i = children; i-- > 0;) {
		struct pl_call_node *node = pl_call_node(tree, order[i]), *parent = pl_call_node(tree, node->parent);

		node->next_sibling = parent->first_child;
		parent->first_child = order[i];
	}
}

void pl_call_tree_weigh(struct pl_call_tree *tree)
{
	struct pl_call_node *root = pl_call_node(tree, PL_CALL_ROOT);

	root->weight = tree->is_weighted ? root->period : (double)root->samples;
	for (u32 i = 1; i < tree->nodes->len; i++) {
		struct pl_call_node *node = pl_call_node(tree, i);
		const struct pl_call_node *parent = pl_call_node(tree, node->parent);

		if (node->parent != PL_CALL_ROOT || tree->is_weighted)
			node->is_uneven = tree->is_weighted || parent->is_uneven;
		if (tree->is_weighted)
			node->weight = node->period;
		else if (node->parent == PL_CALL_ROOT || !node->is_uneven)
			node->weight = (double)node->samples;
		else
			node->weight = parent->weight * node->period / parent->period;
	}
}

u64 pl_call_node_own(const struct pl_call_tree *tree, const struct pl_call_node *node)
{
	double own = node->is_uneven ? node->period : (double)node->samples;

	for (u32 index = node->first_child; index; index = pl_call_node(tree, index)->next_sibling) {
		const struct pl_call_node *child = pl_call_node(tree, index);

		own -= node->is_uneven ? child->period : (double)child->samples;
	}
	return (u64)CLAMP(own, 0, (double)INT64_MAX);
}

u32 pl_call_tree_next(const struct pl_call_tree *tree, u32 index, bool into_children, u32 *depth)
{
	const struct pl_call_node *node = pl_call_node(tree, index);

	if (into_children && node->first_child) {
		++*depth;
		return node->first_child;
	}
	for (; !node->next_sibling && node->name; --*depth)
		node = pl_call_node(tree, node->parent);
	return node->next_sibling;
}
