#include "kernel/btf_member.h"

#include <bpf/btf.h>

const struct btf_type *pl_btf_struct(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT);

	return id > 0 ? btf__type_by_id(btf, id) : NULL;
}

bool pl_btf_member_offset(const struct btf *btf, const struct btf_type *type, const char *name, u32 *offset)
{
	if (!type || !btf_is_composite(type))
		return false;
	for (u32 i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];
		u32 inner_offset = 0;
		bool found;

		if (member->name_off)
			found = !strcmp(btf__name_by_offset(btf, member->name_off), name);
		else
			found = pl_btf_member_offset(btf, btf__type_by_id(btf, member->type), name, &inner_offset);
		if (found) {
			*offset = btf_member_bit_offset(type, i) / 8 + inner_offset;
			return true;
		}
	}
	return false;
}

u32 pl_btf_tracepoint_id(const struct btf *btf, const char *name)
{
	g_autofree char *type = g_strconcat("btf_trace_", name, NULL);
	int id = btf__find_by_name_kind(btf, type, BTF_KIND_TYPEDEF);

	return MAX(id, 0);
}
