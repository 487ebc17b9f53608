/* The kernel's types. Its BTF has passed its own checks, so it has no cycles but through pointers. */
#include <bpf/btf.h>

#include "values/source_type.h"

static void add_members(struct pl_source_types *types, const struct btf_type *compound, u64 base, GArray *members)
{
	for (u32 i = 0; i < btf_vlen(compound); i++) {
		const struct btf_member *found = &btf_members(compound)[i];
		const struct btf_type *inner = btf__type_by_id(types->btf, btf__resolve_type(types->btf, found->type));
		struct pl_source_member member = {
			.name = pl_types_strdup(types->memory, btf__name_by_offset(types->btf, found->name_off)),
			.type = pl_source_type_of_btf(types, found->type),
			.bit_offset = base + btf_member_bit_offset(compound, i),
			.bit_size = btf_member_bitfield_size(compound, i),
		};

		if (!member.name[0] && inner && btf_is_struct(inner) && btf_is_struct(compound))
			add_members(types, inner, member.bit_offset, members);
		else if (member.name[0] || pl_source_has_members(member.type))
			g_array_append_val(members, member);
	}
}

static void fill(struct pl_source_type *type, const struct btf_type *found)
{
	struct pl_source_types *types = type->owner;

	if (btf_is_ptr(found)) {
		type->kind = PL_SOURCE_POINTER;
	} else if (btf_is_composite(found)) {
		GArray *members = g_array_new(false, false, sizeof(struct pl_source_member));

		add_members(types, found, 0, members);
		pl_source_set_members(type, members);
		type->kind = btf_is_union(found) ? PL_SOURCE_UNION : PL_SOURCE_STRUCT;
	} else if (btf_is_int(found) || btf_is_any_enum(found)) {
		const struct pl_type *number = pl_type_from_btf(types->memory, types->btf, type->btf_id, NULL);

		if (number)
			pl_source_set_number(type, *number);
		type->is_char = number && strcmp(type->name, "char") == 0;
	}
}

struct pl_source_type *pl_source_type_of_btf(struct pl_source_types *types, u32 id)
{
	int resolved = id ? btf__resolve_type(types->btf, id) : -1;

	if (resolved <= 0)
		return &types->nothing;

	const struct btf_type *found = btf__type_by_id(types->btf, resolved);
	struct pl_source_type *type = g_hash_table_lookup(types->known, GINT_TO_POINTER(resolved));

	if (type)
		return type;
	if (btf_is_array(found)) {
		type = pl_source_array(types, pl_source_type_of_btf(types, btf_array(found)->type),
				       btf_array(found)->nelems);
	} else {
		type = pl_source_type_new(types, btf__name_by_offset(types->btf, found->name_off),
					  MAX(btf__resolve_size(types->btf, resolved), 0));
		type->btf_id = resolved;
		fill(type, found);
	}
	g_hash_table_insert(types->known, GINT_TO_POINTER(resolved), type);
	return type;
}
