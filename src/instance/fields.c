#include "instance/fields.h"

const struct pl_type pl_type_u8 = { .name = "u8", .size = 1 };
const struct pl_type pl_type_u32 = { .name = "u32", .size = 4 };
const struct pl_type pl_type_u64 = { .name = "u64", .size = 8 };
const struct pl_type pl_type_s64 = { .name = "s64", .size = 8, .is_signed = true };
const struct pl_type pl_type_s128 = { .name = "__int128", .size = 16, .is_signed = true };
const struct pl_type pl_type_string = { .kind = PL_TYPE_STRING, .name = "char[]", .size = 4, .element = &pl_type_u8 };

void pl_fields_place(struct pl_fields *fields, struct pl_member member)
{
	if (!fields->members)
		fields->members = g_array_new(false, false, sizeof(member));
	g_array_append_val(fields->members, member);
}

u32 pl_fields_add(struct pl_fields *fields, const char *name, const struct pl_type *type)
{
	u32 alignment = type->size == 4 ? 4 : 8;
	/* A raw record starts 4 bytes past a multiple of 8. */
	u32 offset = PL_ROUND_UP(fields->size + 4, alignment) - 4;

	pl_fields_place(fields, (struct pl_member){ name, type, offset * 8, 0 });
	fields->size = offset + type->size;
	return offset;
}

const struct pl_type *pl_fields_finish(struct pl_fields *fields, struct pl_types *types)
{
	g_autoptr(GArray) members = g_steal_pointer(&fields->members);
	struct pl_type *type = pl_types_alloc(types, sizeof(*type));

	*type = (struct pl_type){ .kind = PL_TYPE_STRUCT, .name = "", .size = fields->size };
	if (members) {
		size_t size = members->len * sizeof(struct pl_member);

		type->count = members->len;
		type->members = memcpy(pl_types_alloc(types, size), members->data, size);
	}
	return type;
}

const struct pl_type *pl_array_of(struct pl_types *types, const struct pl_type *element, u32 count)
{
	struct pl_type *type = pl_types_alloc(types, sizeof(*type));
	g_autofree char *name = g_strdup_printf("%s[%u]", element->name, count);

	*type = (struct pl_type){ .kind = PL_TYPE_ARRAY,
				  .name = pl_types_strdup(types, name),
				  .size = element->size * count,
				  .count = count,
				  .element = element };
	return type;
}
