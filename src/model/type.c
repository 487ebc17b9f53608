#include "model/type.h"

struct pl_types {
	GPtrArray *blocks;
	GStringChunk *names;
};

struct pl_types *pl_types_new(void)
{
	struct pl_types *types = g_new(struct pl_types, 1);

	types->blocks = g_ptr_array_new_with_free_func(g_free);
	types->names = g_string_chunk_new(4096);
	return types;
}

void pl_types_free(struct pl_types *types)
{
	if (!types)
		return;
	g_ptr_array_unref(types->blocks);
	g_string_chunk_free(types->names);
	g_free(types);
}

void *pl_types_alloc(struct pl_types *types, size_t size)
{
	void *block = g_malloc0(size ?: 1);

	g_ptr_array_add(types->blocks, block);
	return block;
}

const char *pl_types_strdup(struct pl_types *types, const char *text)
{
	return g_string_chunk_insert_const(types->names, text);
}

bool pl_members_next(struct pl_members *walk)
{
	while (walk->depth) {
		typeof(walk->levels[0]) *level = &walk->levels[walk->depth - 1];

		if (level->next == level->type->count) {
			walk->depth--;
			continue;
		}
		walk->member = level->type->members[level->next++];
		walk->member.bit_offset += level->bit_offset;
		if (walk->member.name[0])
			return true;
		if (pl_type_is_compound(walk->member.type) && walk->depth < PL_MAX_TYPE_DEPTH)
			walk->levels[walk->depth++] = (typeof(*level)){ walk->member.type, 0, walk->member.bit_offset };
	}
	return false;
}

struct leaf_walk {
	bool whole_arrays;
	pl_leaf_fn visit;
	void *data;
	GString *path;
};

static struct pl_member element_of(const struct pl_member *array, u32 index)
{
	const struct pl_type *element = array->type->element;

	return (struct pl_member){ .type = element, .bit_offset = array->bit_offset + index * element->size * 8 };
}

static struct pl_member unwrapped(struct pl_member part)
{
	if (!pl_type_is_optional(part.type))
		return part;

	struct pl_member value = part.type->members[1];

	value.bit_offset += part.bit_offset;
	return value;
}

static bool is_number(const struct pl_type *type)
{
	return pl_type_is_integer(type) || type->kind == PL_TYPE_FLOAT;
}

static bool walk_leaves(struct leaf_walk *walk, struct pl_member part)
{
	size_t length = walk->path->len;
	struct pl_members members;

	part = unwrapped(part);
	if (pl_type_is_compound(part.type)) {
		for (pl_members_start(&members, part.type); pl_members_next(&members);) {
			g_string_truncate(walk->path, length);
			g_string_append_printf(walk->path, "%s%s", length ? "." : "", members.member.name);
			members.member.bit_offset += part.bit_offset;
			if (!walk_leaves(walk, members.member))
				return false;
		}
		return true;
	}
	if (part.type->kind == PL_TYPE_ARRAY && !(walk->whole_arrays && is_number(part.type->element))) {
		for (u32 i = 0; i < part.type->count; i++) {
			g_string_truncate(walk->path, length);
			g_string_append_printf(walk->path, "[%u]", i);
			if (!walk_leaves(walk, element_of(&part, i)))
				return false;
		}
		return true;
	}
	part.name = walk->path->str;
	return walk->visit(walk->data, &part);
}

bool pl_type_walk_leaves(const struct pl_type *type, bool whole_arrays, pl_leaf_fn visit, void *data)
{
	g_autoptr(GString) path = g_string_new(NULL);

	return walk_leaves(&(struct leaf_walk){ whole_arrays, visit, data, path }, (struct pl_member){ .type = type });
}

static bool enter_member(struct pl_member *part, const char *name, size_t length)
{
	struct pl_members members;

	if (!pl_type_is_compound(part->type))
		return false;
	for (pl_members_start(&members, part->type); pl_members_next(&members);) {
		if (!strncmp(members.member.name, name, length) && !members.member.name[length]) {
			members.member.bit_offset += part->bit_offset;
			*part = unwrapped(members.member);
			return true;
		}
	}
	return false;
}

bool pl_type_find(const struct pl_type *type, const char *path, struct pl_member *found)
{
	struct pl_member part = { .type = type };

	for (const char *at = path; *at;) {
		if (*at == '[') {
			char *end;
			u64 index = g_ascii_strtoull(at + 1, &end, 10);

			if (part.type->kind != PL_TYPE_ARRAY || end == at + 1 || *end != ']' ||
			    index >= part.type->count)
				return false;
			part = unwrapped(element_of(&part, index));
			at = end + 1;
			continue;
		}
		if (at != path && *at++ != '.')
			return false;
		if (!enter_member(&part, at, strcspn(at, ".[")))
			return false;
		at += strcspn(at, ".[");
	}
	part.name = path;
	*found = part;
	return true;
}
