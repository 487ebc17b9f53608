/* The record is packed: nothing in it is aligned. */
#include "values/shape_fields.h"

#include "model/optional.h"
#include "model/type_edit.h"

static const struct pl_type byte_type = { .name = "u8", .size = 1 };
static const struct pl_type length_type = { .name = "u64", .size = 8 };
static const struct pl_type address_type = { .hint = PL_HINT_POINTER, .name = "void *", .size = 8 };
static const struct pl_type string_type = { PL_TYPE_STRING, .name = "char[]", .size = 4, .element = &byte_type };

static const struct pl_type *array_of(struct pl_types *types, const struct pl_type *element, u32 count)
{
	return pl_type_copy(types, &(struct pl_type){ PL_TYPE_ARRAY, .name = "", .size = element->size * count,
						      .count = count, .element = element });
}

static struct pl_type *compound_of(struct pl_types *types, enum pl_type_kind kind, const char *name, u32 room,
				   struct pl_member **members)
{
	*members = pl_types_alloc(types, room * sizeof(**members));
	return pl_type_copy(types, &(struct pl_type){ kind, .name = name, .members = *members });
}

static const struct pl_type *plain_type(struct pl_types *types, struct pl_source_type *source, u32 depth)
{
	struct pl_member *members;

	if (source->kind == PL_SOURCE_NUMBER)
		return source->number;
	if (source->kind == PL_SOURCE_POINTER)
		return &address_type;
	if (source->kind == PL_SOURCE_ARRAY && source->target->is_char)
		return pl_type_copy(types, &(struct pl_type){ PL_TYPE_CHARS, .name = "", .size = source->size,
							      .count = source->size, .element = &byte_type });
	if (source->kind == PL_SOURCE_OPAQUE || source->kind == PL_SOURCE_VARIANTS || depth + 2 >= PL_PLAIN_DEPTH)
		return array_of(types, &byte_type, source->size);
	if (source->kind == PL_SOURCE_ARRAY)
		return array_of(types, plain_type(types, source->target, depth + 1), source->count);

	struct pl_type *type = compound_of(types, source->kind == PL_SOURCE_UNION ? PL_TYPE_UNION : PL_TYPE_STRUCT,
					   source->name, source->count, &members);

	type->size = source->size;
	for (const struct pl_source_member *member = source->members; member < source->members + source->count;
	     member++)
		if (member->type->size)
			members[type->count++] =
				(struct pl_member){ member->name, plain_type(types, member->type, depth + 1),
						    member->bit_offset, member->bit_size };
	return type;
}

const struct pl_type *pl_plain_type(struct pl_types *types, struct pl_source_type *source)
{
	return plain_type(types, source, 0);
}

static u64 leaves_of(struct pl_source_type *type, u32 depth)
{
	u64 count = 0;

	if (type->kind == PL_SOURCE_ARRAY && type->target->kind != PL_SOURCE_NUMBER)
		return type->count * leaves_of(type->target, depth + 1);
	for (u64 i = 0; pl_source_has_members(type) && depth + 2 < PL_PLAIN_DEPTH && i < type->count; i++)
		count += leaves_of(type->members[i].type, depth + 1);
	return CLAMP(count, 1, G_MAXUINT32);
}

u64 pl_plain_leaves(struct pl_source_type *type)
{
	return leaves_of(type, 0);
}

struct layout {
	struct pl_types *types;
	u32 offset; /* the next free byte of the record */
};

/* The member's offset counts from the start of the record. */
static struct pl_member lay_out(struct layout *layout, struct pl_node *node, bool is_guarded);

static const struct pl_type *lay_out_members(struct layout *layout, struct pl_node *node, u32 start)
{
	struct pl_member *members;
	struct pl_type *type =
		compound_of(layout->types, PL_TYPE_STRUCT, node->source.type ? node->source.type->name : "",
			    node->children->len, &members);

	for (; type->count < node->children->len; type->count++) {
		struct pl_node *child = node->children->pdata[type->count];

		members[type->count] = lay_out(layout, child, child->is_guarded);
		members[type->count].bit_offset -= 8 * start;
		/* Only a plain union's members can stand in its place. */
		if (!child->source.name[0] && child->is_guarded)
			members[type->count].name = "(union)";
	}
	/* A variant without data takes a byte, so that its offset tells it from the next. */
	layout->offset += node->source.type && !node->children->len;
	type->size = layout->offset - start;
	return type;
}

static const struct pl_type *lay_out_elements(struct layout *layout, struct pl_node *node)
{
	const struct pl_type *element = lay_out(layout, node->children->pdata[0], true).type;

	node->stride = element->size;
	layout->offset += (node->elements - 1) * node->stride;
	return array_of(layout->types, element, node->elements);
}

static const struct pl_type *lay_out_sequence(struct layout *layout, struct pl_node *node)
{
	if (pl_node_is_whole_array(node))
		return lay_out_elements(layout, node);

	struct pl_member *members;
	struct pl_type *type = compound_of(layout->types, PL_TYPE_STRUCT, node->source.type->name, 2, &members);

	members[type->count++] = (struct pl_member){ "length", &length_type, 0, 0 };
	layout->offset += length_type.size;
	if (node->elements)
		members[type->count++] =
			(struct pl_member){ "elements", lay_out_elements(layout, node), 8 * length_type.size, 0 };
	type->size = layout->offset - node->value;
	return type;
}

static struct pl_member lay_out_value(struct layout *layout, struct pl_node *node)
{
	struct pl_member member = { node->source.name, &string_type, 8 * layout->offset, node->source.bit_size };
	struct pl_source_type *source = node->source.type;

	node->value = layout->offset;
	if (node->kind == PL_NODE_POINTER) {
		member.type = lay_out(layout, node->children->pdata[0], false).type;
	} else if (node->kind == PL_NODE_STRUCT || node->kind == PL_NODE_VARIANTS) {
		member.type = lay_out_members(layout, node, node->value);
	} else if (node->kind == PL_NODE_SEQUENCE) {
		member.type = lay_out_sequence(layout, node);
	} else if (node->kind == PL_NODE_BYTES || node->kind == PL_NODE_CHARS) {
		member.type =
			source->view.kind == PL_VIEW_POINTER ? &address_type : plain_type(layout->types, source, 0);
		member.type = node->kind == PL_NODE_CHARS ? &string_type : member.type;
		member.bit_offset += node->source.bit_offset % 8;
		layout->offset += member.bit_size ? pl_node_source_size(node) : member.type->size;
	} else {
		member.bit_size = 0;
		layout->offset += string_type.size;
	}
	return member;
}

static struct pl_member lay_out(struct layout *layout, struct pl_node *node, bool is_guarded)
{
	if (!is_guarded)
		return lay_out_value(layout, node);
	node->state = layout->offset++;

	struct pl_member value = lay_out_value(layout, node);

	value.bit_offset -= 8 * node->value;
	return (struct pl_member){ value.name, pl_optional_type(layout->types, &value, layout->offset - node->value),
				   8 * node->state, 0 };
}

const struct pl_type *pl_shape_lay_out(struct pl_types *types, struct pl_node *root, u32 offset)
{
	return lay_out_members(&(struct layout){ types, offset }, root, 0);
}
