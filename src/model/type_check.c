#include "model/type_check.h"

#include "base/escape.h"

/* What a value of variable length counts as. */
#define VARIABLE_VALUES 256
/* A name is printed with each value, and an enum is searched for each, so these many bytes or enumerators cost one. */
#define NAME_COST 32
#define ENUM_COST 256

struct extent {
	u32 depth;
	u64 values;
};

GHashTable *pl_type_checker_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static void include(GHashTable *checker, struct extent *whole, const struct pl_type *part, u64 count)
{
	const struct extent *extent = g_hash_table_lookup(checker, part);

	whole->depth = MAX(whole->depth, extent->depth + 1);
	whole->values += extent->values * count;
}

static bool member_fits(const struct pl_type *type, const struct pl_member *member)
{
	u64 bits = (u64)member->type->size * 8;

	if (member->bit_size ? !pl_type_is_integer(member->type) || member->bit_size > bits : member->bit_offset % 8)
		return false;
	return (u64)member->bit_offset + (member->bit_size ?: bits) <= (u64)type->size * 8;
}

static bool is_sound(GHashTable *checker, const struct pl_type *type, struct extent *extent)
{
	switch (type->kind) {
	case PL_TYPE_INT:
	case PL_TYPE_BOOL:
	case PL_TYPE_ENUM:
		extent->values += type->kind == PL_TYPE_ENUM ? type->count / ENUM_COST : 0;
		return type->size <= (type->kind == PL_TYPE_INT ? 16 : 8) && __builtin_popcount(type->size) == 1;
	case PL_TYPE_FLOAT:
		return type->size == 4 || type->size == 8;
	case PL_TYPE_CHARS:
		extent->values += type->size / 256;
		return true;
	case PL_TYPE_ARRAY:
		if (type->element)
			include(checker, extent, type->element, type->count);
		return type->element && (u64)type->element->size * type->count == type->size;
	case PL_TYPE_STRUCT:
	case PL_TYPE_UNION:
		for (u32 i = 0; i < type->count; i++) {
			if (!member_fits(type, &type->members[i]))
				return false;
			include(checker, extent, type->members[i].type, 1);
			extent->values += strlen(type->members[i].name) / NAME_COST;
		}
		return true;
	case PL_TYPE_SEQUENCE:
	case PL_TYPE_STRING:
		extent->values = VARIABLE_VALUES;
		return type->size == 4 &&
		       (type->kind == PL_TYPE_STRING || (type->element && pl_type_is_integer(type->element)));
	}
	return false;
}

bool pl_type_check(GHashTable *checker, const struct pl_type *type, GError **error)
{
	struct extent extent = { .depth = 1, .values = 1 };
	bool sound = is_sound(checker, type, &extent);
	g_autofree char *name = pl_escaped(type->name[0] ? type->name : "(anonymous)");

	if (!sound)
		return pl_fail(error, PL_ERROR_DATA, "type '%s' has an impossible size or layout", name);
	if (extent.depth > PL_MAX_TYPE_DEPTH)
		return pl_fail(error, PL_ERROR_DATA, "type '%s' is nested more than %d deep", name, PL_MAX_TYPE_DEPTH);
	if (type->size > PL_MAX_TYPE_SIZE || extent.values > PL_MAX_TYPE_VALUES)
		return pl_fail(error, PL_ERROR_DATA, "type '%s' is too large: the limits are %d bytes and %d values",
			       name, PL_MAX_TYPE_SIZE, PL_MAX_TYPE_VALUES);
	g_hash_table_insert(checker, (void *)type, g_memdup2(&extent, sizeof(extent)));
	return true;
}
