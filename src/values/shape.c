/*
 * Pointers are followed breadth first, so that one large struct cannot use up the fields that the next argument needs.
 * A cycle ends where the depth does.
 */
#include "values/shape.h"

#include "runtime/steps.h"
#include "values/shape_fields.h"

#define LONGEST_WHOLE_ARRAY 16
#define LARGEST_UNION 256
/* In levels of a type tree, of which an optional and a struct take one each. The rest is for the last node itself. */
#define MAX_NESTING (PL_MAX_TYPE_DEPTH - 6)
#define LEVELS_OF_MEMBER 2
#define LEVELS_OF_ELEMENT 3
#define BYTES_PER_FIELD 8

struct builder {
	struct pl_shape *shape;
	GQueue waiting; /* the pointers and sequences that may yet be followed */
	u64 fields_left;
	GHashTable *costs; /* by type */
};

static bool is_text_array(struct pl_source_type *type)
{
	return type->kind == PL_SOURCE_ARRAY && type->target->is_char;
}

static bool is_whole_array(struct pl_source_type *type)
{
	return type->kind == PL_SOURCE_ARRAY && type->count <= LONGEST_WHOLE_ARRAY &&
	       type->target->kind == PL_SOURCE_NUMBER && type->target->size <= sizeof(u64);
}

/* The fields that a value takes before any pointer in it is followed. */
static u64 cost_of(struct builder *builder, struct pl_source_type *type)
{
	u64 cost = GPOINTER_TO_SIZE(g_hash_table_lookup(builder->costs, type));

	if (cost)
		return cost;
	if (type->kind == PL_SOURCE_UNION)
		cost = pl_plain_leaves(type) + type->size / BYTES_PER_FIELD;
	else if (is_whole_array(type) && !is_text_array(type))
		cost = type->size / BYTES_PER_FIELD;
	else if (pl_source_has_members(type) && type->view.kind == PL_VIEW_NONE)
		for (u64 i = 0; i < type->count; i++)
			cost += cost_of(builder, type->members[i].type);
	cost = CLAMP(cost, 1, G_MAXUINT32);
	g_hash_table_insert(builder->costs, type, GSIZE_TO_POINTER(cost));
	return cost;
}

static bool can_afford(struct builder *builder, u64 cost)
{
	builder->shape->is_cut |= cost > builder->fields_left;
	return cost <= builder->fields_left;
}

static void free_node(void *data)
{
	struct pl_node *node = data;

	g_ptr_array_unref(node->children);
	g_free(node);
}

static struct pl_node *add_node(struct builder *builder, struct pl_node *parent, const struct pl_source_member *source);
static void follow_all(struct builder *builder);

static bool is_empty(const struct pl_source_type *type)
{
	return !type->size || (type->kind == PL_SOURCE_STRUCT && !type->count && type->view.kind == PL_VIEW_NONE);
}

static void add_members(struct builder *builder, struct pl_node *node)
{
	const struct pl_source_type *type = node->source.type;

	node->kind = type->kind == PL_SOURCE_VARIANTS ? PL_NODE_VARIANTS : PL_NODE_STRUCT;
	for (u64 i = 0; i < type->count; i++) {
		if (node->kind == PL_NODE_VARIANTS)
			add_node(builder, node, &type->members[i])->is_guarded = true;
		else if (!is_empty(type->members[i].type))
			add_node(builder, node, &type->members[i]);
	}
}

/* The kind of a node that has no children yet. */
static enum pl_node_kind leaf_kind(struct pl_source_type *type)
{
	if (type->view.kind == PL_VIEW_TEXT)
		return PL_NODE_TEXT;
	if (is_text_array(type))
		return PL_NODE_CHARS;
	if (type->view.kind == PL_VIEW_SEQUENCE || (type->kind == PL_SOURCE_ARRAY && !is_whole_array(type)))
		return PL_NODE_SEQUENCE;
	if (type->kind == PL_SOURCE_OPAQUE && (!type->size || type->size > LONGEST_WHOLE_ARRAY))
		return PL_NODE_OMITTED;
	return PL_NODE_BYTES;
}

static bool is_pointer(const struct pl_source_type *type)
{
	return type->kind == PL_SOURCE_POINTER || type->view.kind == PL_VIEW_POINTER;
}

static struct pl_node *add_node(struct builder *builder, struct pl_node *parent, const struct pl_source_member *source)
{
	struct pl_node *node = g_new(struct pl_node, 1);
	struct pl_source_type *type = source->type;
	bool is_large = type->kind == PL_SOURCE_UNION && type->size > LARGEST_UNION;

	*node = (struct pl_node){
		.source = *source,
		.children = g_ptr_array_new_with_free_func(free_node),
		.pointers_left = parent->pointers_left,
		.nesting = parent->nesting + (parent->kind == PL_NODE_SEQUENCE ? LEVELS_OF_ELEMENT : LEVELS_OF_MEMBER),
	};
	g_ptr_array_add(parent->children, node);
	if (is_large || node->nesting + (type->kind == PL_SOURCE_UNION ? PL_PLAIN_DEPTH : 0) > MAX_NESTING ||
	    !can_afford(builder, cost_of(builder, type))) {
		node->kind = PL_NODE_OMITTED;
	} else if (pl_source_has_members(type) && type->kind != PL_SOURCE_UNION && type->view.kind == PL_VIEW_NONE) {
		add_members(builder, node);
	} else {
		node->kind = leaf_kind(type);
		builder->fields_left -= cost_of(builder, type);
	}
	if (node->kind == PL_NODE_SEQUENCE || (node->kind == PL_NODE_BYTES && is_pointer(type)))
		g_queue_push_tail(&builder->waiting, node);
	node->is_guarded = node->kind == PL_NODE_TEXT || node->kind == PL_NODE_OMITTED;
	return node;
}

/* Text and numbers are free: only a struct counts towards the depth. */
static bool uses_up_depth(const struct pl_source_type *target)
{
	return pl_source_has_members(target) && target->view.kind != PL_VIEW_TEXT &&
	       target->view.kind != PL_VIEW_SEQUENCE;
}

/* A pointer to a number may lead to many, or to one that is yet to be written. A reference leads to one. */
static bool is_worth_following(const struct pl_source_type *pointer, const struct pl_source_type *target)
{
	if (target->kind == PL_SOURCE_OPAQUE || is_empty(target))
		return false;
	return pl_source_has_members(target) || pointer->is_reference || pointer->view.kind == PL_VIEW_POINTER;
}

static void follow_pointer(struct builder *builder, struct pl_node *node)
{
	struct pl_source_type *type = node->source.type, *target = pl_source_target(type);

	if (target->is_char && !type->is_reference) {
		node->kind = PL_NODE_C_STRING;
		node->is_guarded = true;
		return;
	}
	if (!is_worth_following(type, target) || (uses_up_depth(target) && !node->pointers_left) ||
	    node->nesting + 2 * LEVELS_OF_MEMBER > MAX_NESTING || !can_afford(builder, cost_of(builder, target)))
		return;
	node->kind = PL_NODE_POINTER;
	node->is_guarded = true;
	node->pointers_left -= uses_up_depth(target);
	add_node(builder, node, &(struct pl_source_member){ .name = "", .type = target });
}

static void add_elements(struct builder *builder, struct pl_node *node)
{
	struct pl_source_type *type = node->source.type, *element = pl_source_target(type);
	bool is_array = type->kind == PL_SOURCE_ARRAY, is_deeper = !is_array && uses_up_depth(element);
	u64 count = builder->shape->limits.elements;

	if (element->kind == PL_SOURCE_OPAQUE || is_empty(element) || (is_deeper && !node->pointers_left))
		return;
	node->pointers_left -= is_deeper;
	/* The elements of one array have one type, so there is one node for all, whose fields count that many times. */
	node->elements =
		MIN(MIN(count, is_array ? type->count : count), builder->fields_left / cost_of(builder, element));
	if (!node->elements)
		return;

	struct builder inner = { builder->shape, .fields_left = builder->fields_left / node->elements,
				 .costs = builder->costs };
	/* They get half of what is left, so that later pointers can still be followed. */
	u64 share = inner.fields_left = MAX(inner.fields_left / 2, cost_of(builder, element));

	add_node(&inner, node, &(struct pl_source_member){ .name = "", .type = element })->is_guarded = true;
	follow_all(&inner);
	builder->fields_left -= (share - inner.fields_left) * node->elements;
}

static void follow_all(struct builder *builder)
{
	for (struct pl_node *node; (node = g_queue_pop_head(&builder->waiting));) {
		if (node->kind == PL_NODE_SEQUENCE)
			add_elements(builder, node);
		else
			follow_pointer(builder, node);
	}
}

u64 pl_node_source_size(const struct pl_node *node)
{
	if (node->source.bit_size)
		return (node->source.bit_offset % 8 + node->source.bit_size + 7) / 8;
	return node->source.type->size;
}

/* A read of the stack fails only if the stack is broken, and then the record is lost. */
static bool is_certain(const struct pl_variable *variable, u64 offset, u64 size)
{
	for (guint i = 0; i < variable->pieces->len; i++) {
		const struct pl_storage *storage = &g_array_index(variable->pieces, struct pl_piece, i).storage;
		int base = storage->location.base;
		bool is_on_stack = base == pl_machine.registers[pl_machine.sp].offset;

		if (storage->location.read_count + storage->in_memory > is_on_stack)
			return false;
	}
	return pl_variable_whereabouts(variable, offset, size) == PL_KNOWN_PLACE;
}

/* Guards each part of a variable's own bytes that one of the places may lack. */
static void guard_parts(struct pl_node *node, const GPtrArray *places, guint index, u64 offset)
{
	for (guint i = 0; node->kind == PL_NODE_STRUCT && i < node->children->len; i++) {
		struct pl_node *child = node->children->pdata[i];

		guard_parts(child, places, index, offset + child->source.bit_offset / 8);
	}
	for (guint i = 0; node->kind != PL_NODE_STRUCT && i < places->len; i++)
		node->is_guarded |= !is_certain(&g_array_index((GArray *)places->pdata[i], struct pl_variable, index),
						offset, pl_node_source_size(node));
}

static bool is_nowhere(const GPtrArray *places, guint index)
{
	for (guint i = 0; i < places->len; i++) {
		const GArray *pieces = g_array_index((GArray *)places->pdata[i], struct pl_variable, index).pieces;

		for (guint j = 0; j < pieces->len; j++)
			if (g_array_index(pieces, struct pl_piece, j).whereabouts == PL_KNOWN_PLACE)
				return false;
	}
	return true;
}

struct pl_shape *pl_shape_new(struct pl_types *types, const GPtrArray *places, const struct pl_shape_limits *limits,
			      u32 offset)
{
	g_autoptr(GHashTable) costs = g_hash_table_new(NULL, NULL);
	struct pl_shape *shape = g_new0(struct pl_shape, 1);
	struct builder builder = { shape, .fields_left = limits->fields, .costs = costs };
	const GArray *variables = places->pdata[0];

	shape->limits = *limits;
	shape->root = g_new(struct pl_node, 1);
	*shape->root = (struct pl_node){ PL_NODE_STRUCT, .children = g_ptr_array_new_with_free_func(free_node),
					 .pointers_left = limits->depth };
	for (guint i = 0; i < variables->len; i++) {
		const struct pl_variable *variable = &g_array_index(variables, struct pl_variable, i);

		add_node(&builder, shape->root,
			 &(struct pl_source_member){ .name = variable->name, .type = variable->type });
	}
	follow_all(&builder);
	for (guint i = 0; i < variables->len; i++) {
		struct pl_node *node = shape->root->children->pdata[i];

		if (is_nowhere(places, i) && !is_empty(node->source.type))
			node->is_guarded = true;
		else
			guard_parts(node, places, i, 0);
	}
	shape->fields = pl_shape_lay_out(types, shape->root, offset);
	return shape;
}

void pl_shape_free(struct pl_shape *shape)
{
	free_node(shape->root);
	g_free(shape);
}
