#include "values/source_type.h"

#include <bpf/btf.h>

struct pl_source_types *pl_source_types_new(struct pl_types *memory, Dwarf *dwarf, const struct btf *btf)
{
	struct pl_source_types *types = g_new(struct pl_source_types, 1);

	*types = (struct pl_source_types){
		.memory = memory,
		.dwarf = dwarf,
		.btf = btf,
		.nothing = { .name = "void", .owner = types },
		.known = g_hash_table_new(NULL, NULL),
	};
	return types;
}

void pl_source_types_free(struct pl_source_types *types)
{
	g_hash_table_unref(types->known);
	g_clear_pointer(&types->definitions, g_hash_table_unref);
	g_free(types);
}

struct pl_source_type *pl_source_type_new(struct pl_source_types *types, const char *name, u64 size)
{
	struct pl_source_type *type = pl_types_alloc(types->memory, sizeof(*type));

	*type = (struct pl_source_type){ .name = pl_types_strdup(types->memory, name ?: ""),
					 .size = size,
					 .owner = types };
	return type;
}

bool pl_source_set_number(struct pl_source_type *type, struct pl_type number)
{
	u64 smallest = number.kind == PL_TYPE_FLOAT ? 4 : 1, largest = number.kind == PL_TYPE_INT ? 16 : 8;

	if (type->size < smallest || type->size > largest || __builtin_popcountll(type->size) != 1)
		return false;
	number.name = type->name;
	number.size = type->size;
	type->kind = PL_SOURCE_NUMBER;
	type->number = memcpy(pl_types_alloc(type->owner->memory, sizeof(number)), &number, sizeof(number));
	return true;
}

void pl_source_set_members(struct pl_source_type *type, GArray *members)
{
	type->members = pl_types_alloc(type->owner->memory, members->len * sizeof(*type->members));
	for (guint i = 0; i < members->len; i++) {
		const struct pl_source_member *member = &g_array_index(members, struct pl_source_member, i);
		u64 bits = member->bit_size ?: 8 * member->type->size;

		/* Only a damaged file has one that lies outside. */
		if (member->bit_offset <= 8 * type->size && bits <= 8 * type->size - member->bit_offset)
			type->members[type->count++] = *member;
	}
	g_array_unref(members);
}

struct pl_source_type *pl_source_array(struct pl_source_types *types, struct pl_source_type *element, u64 count)
{
	u64 size;

	if (__builtin_mul_overflow(element->size, count, &size) || size > G_MAXUINT32)
		return &types->nothing;

	struct pl_source_type *array = pl_source_type_new(types, "", size);

	array->kind = PL_SOURCE_ARRAY;
	array->target = element;
	array->count = count;
	return array;
}

struct pl_source_type *pl_source_integer(struct pl_source_types *types, u32 size, bool is_signed, enum pl_hint hint)
{
	g_autofree char *name = g_strdup_printf("%c%u", is_signed ? 's' : 'u', 8 * size);
	struct pl_source_type *type = pl_source_type_new(types, name, size);

	pl_source_set_number(type, (struct pl_type){ PL_TYPE_INT, hint, .is_signed = is_signed });
	return type;
}

struct pl_source_type *pl_source_target(struct pl_source_type *type)
{
	struct pl_source_types *types = type->owner;

	if (type->view.kind != PL_VIEW_NONE)
		return type->view.element ?: pl_source_target(type->view.pointer);
	if (type->target)
		return type->target;
	if (type->btf_id)
		type->target = pl_source_type_of_btf(types, btf__type_by_id(types->btf, type->btf_id)->type);
	else
		type->target = pl_source_type_of(types, &type->die);
	return type->target;
}
