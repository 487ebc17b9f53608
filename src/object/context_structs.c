#include "object/context_structs.h"

#include <bpf/btf.h>

#include "object/object.h"
#include "object/program_members.h"

/* The start of ".BTF.ext". Offsets count from its end. */
struct __attribute__((packed)) ext_header {
	u32 magic_and_version;
	u32 size;
	u32 function_and_line_parts[4];
	u32 relocations_offset;
	u32 relocations_size;
};

/* The relocations of one section follow it. */
struct __attribute__((packed)) ext_block {
	u32 section_name;
	u32 count;
};

/* @relocation's path is "0:MEMBER:MEMBER...", with an index in place of a member after an array. */
static bool take(struct pl_script *script, const struct bpf_core_relo *relocation)
{
	const struct btf *btf = script->btf;
	int id = btf__resolve_type(btf, relocation->type_id);
	const struct btf_type *type = btf__type_by_id(btf, id);
	const char *name = type ? btf__name_by_offset(btf, type->name_off) : "";

	if (!g_str_has_prefix(name, PL_TRACEPOINT_STRUCT_PREFIX) && !g_str_has_prefix(name, "pl_sample") &&
	    !g_str_has_prefix(name, PL_ARGS_STRUCT_PREFIX) && !g_str_has_prefix(name, PL_FIXED_STRUCT_PREFIX))
		return false;

	g_auto(GStrv) path = g_strsplit(btf__name_by_offset(btf, relocation->access_str_off) ?: "", ":", 0);

	for (guint i = 1; i < g_strv_length(path) && type && btf_is_composite(type); i++) {
		u64 index = g_ascii_strtoull(path[i], NULL, 10);

		if (index >= btf_vlen(type))
			break;

		const struct btf_member *member = &btf_members(type)[index];

		g_hash_table_add(script->used_fields, g_strdup_printf("%s.%s", btf__name_by_offset(btf, type->name_off),
								      btf__name_by_offset(btf, member->name_off)));
		type = btf__type_by_id(btf, btf__resolve_type(btf, member->type));
	}
	return true;
}

/* Returns the new end. libbpf refuses an empty block, so those go too. */
static u8 *compact(struct pl_script *script, u8 *from, const u8 *end, u32 record_size)
{
	u8 *to = from;

	while (from + sizeof(struct ext_block) <= end) {
		struct ext_block block = *(struct ext_block *)from;
		const char *section = btf__name_by_offset(script->btf, block.section_name) ?: "";
		u8 *block_start = to;
		u32 kept = 0;

		from += sizeof(block);
		to += sizeof(block);
		for (u32 i = 0; i < block.count && record_size <= end - from; i++, from += record_size) {
			struct bpf_core_relo relocation;

			memcpy(&relocation, from, sizeof(relocation));
			if (take(script, &relocation) || pl_program_members_take(script, section, &relocation))
				continue;
			memmove(to, from, record_size);
			to += record_size;
			kept++;
		}
		*(struct ext_block *)block_start = (struct ext_block){ block.section_name, kept };
		if (!kept)
			to = block_start;
	}
	return to;
}

void pl_context_structs_take_relocations(struct pl_script *script)
{
	const Elf64_Shdr *section = pl_object_section(script->object, ".BTF.ext");
	u32 record_size;

	if (!script->btf || !section || section->sh_size < sizeof(struct ext_header))
		return;

	struct ext_header *header = pl_object_data(script->object, section);
	u64 offset = (u64)header->size + header->relocations_offset;

	if (header->size < sizeof(*header) || header->relocations_size < sizeof(record_size) ||
	    offset + header->relocations_size > section->sh_size)
		return;

	u8 *start = (u8 *)header + offset, *blocks = start + sizeof(record_size);

	memcpy(&record_size, start, sizeof(record_size));
	if (record_size < sizeof(struct bpf_core_relo))
		return;

	u8 *end = compact(script, blocks, start + header->relocations_size, record_size);

	header->relocations_size = end == blocks ? 0 : end - start;
}
