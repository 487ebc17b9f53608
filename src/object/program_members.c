#include "object/program_members.h"

#include <bpf/btf.h>

#include "bpf/asm.h"
#include "object/object.h"
#include "values/dwarf_definitions.h"
#include "values/signature.h"

#define WHOLE_STRUCT (-1)

/* What follows the prefix in the tag of a struct, or of its member @index. NULL if it has none. */
static const char *tag_of(const struct btf *btf, u32 id, int index)
{
	for (u32 i = 1; i < btf__type_cnt(btf); i++) {
		const struct btf_type *tag = btf__type_by_id(btf, i);
		const char *text = btf__name_by_offset(btf, tag->name_off) ?: "";

		if (btf_is_decl_tag(tag) && tag->type == id && btf_decl_tag(tag)->component_idx == index &&
		    g_str_has_prefix(text, PL_PROGRAM_TYPE_TAG))
			return text + strlen(PL_PROGRAM_TYPE_TAG);
	}
	return NULL;
}

bool pl_program_members_take(struct pl_script *script, const char *section, const struct bpf_core_relo *relocation)
{
	int id = btf__resolve_type(script->btf, relocation->type_id);
	const Elf64_Shdr *code = pl_object_section(script->object, section);

	if (id <= 0 || !tag_of(script->btf, id, WHOLE_STRUCT))
		return false;
	if (code && (u64)relocation->insn_off + sizeof(struct bpf_insn) <= code->sh_size) {
		const struct pl_program_access access = {
			.insn = (void *)((u8 *)pl_object_data(script->object, code) + relocation->insn_off),
			.type_id = id,
			.path = btf__name_by_offset(script->btf, relocation->access_str_off) ?: "",
			.is_offset = relocation->kind == BPF_CORE_FIELD_BYTE_OFFSET,
		};

		g_array_append_val(script->program_accesses, access);
	}
	return true;
}

static bool fail_member(const struct pl_source_type *parent, const char *member, const char *problem, GError **error)
{
	return pl_fail(error, PL_ERROR_SCRIPT, "the member '%s' of %s %s", member,
		       parent->name[0] ? parent->name : "a struct", problem);
}

/* @route is a variable or a struct's name, and then members. */
static struct pl_source_type *follow_route(char **route, struct pl_source_types *types, const GArray *variables,
					   GError **error)
{
	const struct pl_variable *variable = pl_variables_find_in_c(variables, *route);
	struct pl_source_type *type = variable ? pl_source_struct_behind(variable->type) : NULL;
	struct pl_source_member member;
	Dwarf_Die definition;

	if (g_str_has_prefix(*route, PL_ROUTE_BY_NAME) &&
	    pl_find_definition_named(types, *route + strlen(PL_ROUTE_BY_NAME), &definition))
		type = pl_source_struct_behind(pl_source_type_from_die(types, &definition));
	if (!type)
		pl_fail(error, PL_ERROR_SCRIPT, "'%s' is no struct, and leads to none",
			*route + (**route == *PL_ROUTE_BY_NAME));
	while (type && *++route) {
		struct pl_source_type *parent = type;
		bool is_found = pl_source_find_member(parent, *route, &member);

		type = is_found ? pl_source_struct_behind(member.type) : NULL;
		if (!type)
			fail_member(parent, *route, is_found ? "has another type" : "is gone", error);
	}
	return type;
}

/* One access, as it is followed through the script's struct and the program's at once. */
struct walk {
	const struct btf *btf;
	u32 id;			       /* the script's type at this point */
	struct pl_source_type *parent; /* the program's, or the one around an anonymous union */
	u64 old_offset;		       /* in bits, of that union in @parent */
	s64 shift;		       /* in bits */
	u32 anonymous_depth;
};

static bool step_to_member(struct walk *walk, u32 index, bool is_last, GError **error);

/* An access that ends at an anonymous member may read any of its members, so they must have moved together. */
static bool step_to_all(struct walk *walk, GError **error)
{
	const struct btf_type *compound = btf__type_by_id(walk->btf, walk->id);
	const struct walk start = *walk;

	for (u32 i = 0; compound && btf_is_composite(compound) && i < btf_vlen(compound); i++) {
		struct walk own = start;

		if (!step_to_member(&own, i, true, error))
			return false;
		if (i && own.shift != walk->shift)
			return fail_member(start.parent,
					   btf__name_by_offset(walk->btf, btf_members(compound)[i].name_off) ?: "",
					   "has moved away from its neighbours", error);
		walk->shift = own.shift;
	}
	walk->parent = NULL;
	return true;
}

static bool step_to_member(struct walk *walk, u32 index, bool is_last, GError **error)
{
	const struct btf_type *compound = btf__type_by_id(walk->btf, walk->id);
	const char *name = btf__name_by_offset(walk->btf, btf_members(compound)[index].name_off) ?: "";
	const char *signature = tag_of(walk->btf, walk->id, (int)index);
	u64 old_offset = walk->old_offset + btf_member_bit_offset(compound, index);
	struct pl_source_member member;

	walk->id = btf__resolve_type(walk->btf, btf_members(compound)[index].type);
	walk->old_offset = name[0] ? 0 : old_offset;
	if (!name[0] && ++walk->anonymous_depth > PL_MAX_TYPE_DEPTH)
		return pl_fail(error, PL_ERROR_SCRIPT, "the object is damaged");
	if (!name[0])
		return !is_last || step_to_all(walk, error);
	if (!pl_source_find_member(walk->parent, name, &member))
		return fail_member(walk->parent, name, "is gone", error);

	/* The members of a struct that the access only passes through are found by name in their turn. */
	bool passes_through =
		!is_last && tag_of(walk->btf, walk->id, WHOLE_STRUCT) && pl_source_has_members(member.type);

	if (!passes_through && (!signature || !pl_signature_matches(member.type, signature)))
		return fail_member(walk->parent, name, "has another type or layout", error);
	if (member.bit_size != btf_member_bitfield_size(compound, index) || (member.bit_offset - old_offset) % 8)
		return fail_member(walk->parent, name, "is a bitfield that has changed", error);
	walk->shift += (s64)(member.bit_offset - old_offset);
	walk->parent = passes_through ? member.type : NULL;
	return true;
}

/* By how many bytes the access must move. The path is "0:MEMBER:MEMBER...", by their indexes. */
static bool find_shift(const struct pl_script *script, const struct pl_program_access *access,
		       struct pl_source_type *type, s64 *shift, GError **error)
{
	g_auto(GStrv) path = g_strsplit(access->path, ":", 0);
	struct walk walk = { script->btf, access->type_id, type, 0, 0, 0 };
	guint length = g_strv_length(path);

	if (length)
		walk.shift = 8 * g_ascii_strtoll(path[0], NULL, 10) *
			     ((s64)type->size - btf__resolve_size(script->btf, walk.id));
	/* Inside a member that has kept its signature, nothing has moved. */
	for (guint i = 1; i < length && walk.parent; i++) {
		const struct btf_type *compound = btf__type_by_id(script->btf, walk.id);
		u64 index = g_ascii_strtoull(path[i], NULL, 10);

		if (!compound || !btf_is_composite(compound) || index >= btf_vlen(compound))
			return pl_fail(error, PL_ERROR_SCRIPT, "the object is damaged");
		if (!step_to_member(&walk, index, i + 1 == length, error))
			return false;
	}
	*shift = walk.shift / 8;
	return true;
}

static bool apply_shift(struct pl_program_access *access, s64 shift, const struct pl_source_type *type, GError **error)
{
	struct bpf_insn insn;

	if (access->is_settled && access->shift != shift)
		return pl_fail(error, PL_ERROR_SCRIPT, "the probe's places have different layouts of %s", type->name);
	if (access->is_settled || !access->is_offset)
		return true;
	access->is_settled = true;
	access->shift = shift;
	memcpy(&insn, access->insn, sizeof(insn));

	bool has_offset =
		BPF_CLASS(insn.code) == BPF_LDX || BPF_CLASS(insn.code) == BPF_ST || BPF_CLASS(insn.code) == BPF_STX;

	if (has_offset ? __builtin_add_overflow(insn.off, shift, &insn.off)
		       : __builtin_add_overflow(insn.imm, shift, &insn.imm))
		return pl_fail(error, PL_ERROR_SCRIPT, "a member of %s has moved too far", type->name);
	memcpy(access->insn, &insn, sizeof(insn));
	return true;
}

/* Whether an event or a key holds a copy of the whole struct @wanted. */
static bool holds_copy(const struct btf *btf, u32 id, u32 wanted, u32 depth)
{
	int resolved = id ? btf__resolve_type(btf, id) : -1;
	const struct btf_type *type = resolved > 0 ? btf__type_by_id(btf, resolved) : NULL;

	if (!type || depth > PL_MAX_TYPE_DEPTH || (u32)resolved == wanted)
		return type != NULL;
	if (btf_is_array(type))
		return holds_copy(btf, btf_array(type)->type, wanted, depth + 1);
	for (u32 i = 0; btf_is_composite(type) && i < btf_vlen(type); i++)
		if (holds_copy(btf, btf_members(type)[i].type, wanted, depth + 1))
			return true;
	return false;
}

static bool is_copied_whole(const struct pl_script *script, u32 id)
{
	for (u32 i = 1; i < btf__type_cnt(script->btf); i++) {
		const struct btf_type *tag = btf__type_by_id(script->btf, i);

		if (btf_is_decl_tag(tag) && tag->type == id &&
		    !g_strcmp0(btf__name_by_offset(script->btf, tag->name_off), PL_COPIED_TAG))
			return true;
	}
	for (guint i = 0; i < script->declarations->len; i++)
		if (holds_copy(script->btf, pl_script_declaration(script, i)->type_id, id, 0))
			return true;
	return false;
}

/* Names the first member that is not where the script has it. */
static bool fail_copy(const struct btf *btf, u32 id, struct pl_source_type *type, GError **error)
{
	const struct btf_type *compound = btf__type_by_id(btf, id);

	for (u32 i = 0; i < btf_vlen(compound); i++) {
		struct walk walk = { btf, id, type, 0, 0, 0 };

		if (!step_to_member(&walk, i, true, error))
			return false;
		if (walk.shift)
			return fail_member(type, btf__name_by_offset(btf, btf_members(compound)[i].name_off),
					   "has moved, and the script copies that whole struct", error);
	}
	return pl_fail(error, PL_ERROR_SCRIPT, "%s has new members, and the script copies that whole struct",
		       type->name);
}

static bool settle_struct(struct pl_script *script, u32 id, struct pl_source_type *type, const char *signature,
			  GError **error)
{
	if (is_copied_whole(script, id) && !pl_signature_matches(type, signature))
		return fail_copy(script->btf, id, type, error);
	for (guint i = 0; i < script->program_accesses->len; i++) {
		struct pl_program_access *access =
			&g_array_index(script->program_accesses, struct pl_program_access, i);
		s64 shift = 0;

		if (access->type_id == id &&
		    (!find_shift(script, access, type, &shift, error) || !apply_shift(access, shift, type, error)))
			return false;
	}
	return true;
}

static bool is_used(const struct pl_script *script, u32 id)
{
	for (guint i = 0; i < script->program_accesses->len; i++)
		if (g_array_index(script->program_accesses, struct pl_program_access, i).type_id == id)
			return true;
	return is_copied_whole(script, id);
}

bool pl_program_members_settle(struct pl_script *script, const char *function, struct pl_source_types *types,
			       const GArray *variables, GError **error)
{
	const struct btf *btf = script->btf;

	for (u32 i = 1; i < btf__type_cnt(btf); i++) {
		const struct btf_type *tag = btf__type_by_id(btf, i);
		const char *text = btf__name_by_offset(btf, tag->name_off) ?: "";

		if (!btf_is_decl_tag(tag) || btf_decl_tag(tag)->component_idx != WHOLE_STRUCT ||
		    !g_str_has_prefix(text, PL_PROGRAM_TYPE_TAG))
			continue;

		/* SIGNATURE:FUNCTION:ROUTE... */
		g_auto(GStrv) parts = g_strsplit(text + strlen(PL_PROGRAM_TYPE_TAG), ":", 0);
		const struct btf_type *tagged = btf__type_by_id(btf, tag->type);

		if (g_strv_length(parts) < 3 || strcmp(parts[1], function) != 0 || !tagged ||
		    !btf_is_composite(tagged) || !is_used(script, tag->type))
			continue;

		struct pl_source_type *type = follow_route(parts + 2, types, variables, error);

		if (!type || !settle_struct(script, tag->type, type, parts[0], error))
			return false;
	}
	return true;
}
