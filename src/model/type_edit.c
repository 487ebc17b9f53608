#include "model/type_edit.h"

struct pl_type *pl_type_copy(struct pl_types *types, const struct pl_type *type)
{
	return memcpy(pl_types_alloc(types, sizeof(*type)), type, sizeof(*type));
}

static const struct pl_type *with_member(struct pl_types *types, const struct pl_type *type, u32 index,
					 const struct pl_type *part)
{
	size_t size = type->count * sizeof(struct pl_member);
	struct pl_member *members = memcpy(pl_types_alloc(types, size), type->members, size);
	struct pl_type *copy = pl_type_copy(types, type);

	members[index].type = part;
	copy->members = members;
	return copy;
}

const struct pl_type *pl_type_edit(struct pl_types *types, const struct pl_type *type, const char *path,
				   pl_type_edit_fn edit, void *data)
{
	size_t length = strcspn(path, ".");

	if (!*path)
		return edit(data, type);
	if (type->kind == PL_TYPE_ARRAY) {
		struct pl_type *copy = pl_type_copy(types, type);

		copy->element = pl_type_edit(types, type->element, path, edit, data);
		return copy->element ? copy : NULL;
	}
	for (u32 i = 0; pl_type_is_compound(type) && i < type->count; i++) {
		const struct pl_member *member = &type->members[i];
		const struct pl_type *part = NULL;

		if (!member->name[0])
			part = pl_type_edit(types, member->type, path, edit, data);
		else if (!strncmp(member->name, path, length) && !member->name[length])
			part = pl_type_edit(types, member->type, path + length + (path[length] == '.'), edit, data);
		if (part)
			return with_member(types, type, i, part);
	}
	return NULL;
}

const struct pl_type *pl_type_hint_at(struct pl_types *types, const struct pl_type *type, u32 offset, enum pl_hint hint)
{
	bool is_id = type->kind == PL_TYPE_INT && (type->size == 4 || type->size == 8);

	if (offset == 0 && (pl_hint_is_stack(hint) ? is_id : type->kind == PL_TYPE_ARRAY)) {
		struct pl_type *copy = pl_type_copy(types, type);

		copy->hint = hint;
		return copy;
	}
	/* A union's other members are other things. */
	for (u32 i = 0; type->kind == PL_TYPE_STRUCT && i < type->count; i++) {
		const struct pl_member *member = &type->members[i];
		u32 inner = offset - member->bit_offset / 8;

		if (!member->bit_size && inner < member->type->size)
			return with_member(types, type, i, pl_type_hint_at(types, member->type, inner, hint));
	}
	return type;
}
