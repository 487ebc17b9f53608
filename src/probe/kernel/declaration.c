#include "probe/kernel/declaration.h"

#include <bpf/btf.h>

#include "base/glob.h"
#include "compile/kernel_types.h"
#include "values/outline.h"

static void declare(struct pl_declarer *declarer, u32 type, const char *name)
{
	LIBBPF_OPTS(btf_dump_emit_type_decl_opts, options, .field_name = name);

	btf_dump__emit_type_decl(declarer->dump, type, &options);
}

/* False if libbpf cannot. */
static bool use_types(struct pl_declarer *declarer, const struct btf *btf)
{
	if (declarer->btf != btf) {
		pl_declarer_clear(declarer);
		declarer->btf = btf;
		declarer->text = g_string_new(NULL);
		declarer->dump = pl_btf_dump_new(btf, declarer->text);
	}
	return declarer->dump;
}

const char *pl_declare_function(struct pl_declarer *declarer, const struct pl_kernel_function *function,
				const char *name)
{
	const struct btf *btf = function->btf;
	const struct btf_type *signature = btf__type_by_id(btf, btf__type_by_id(btf, function->id)->type);

	if (!use_types(declarer, btf))
		return name;
	g_string_truncate(declarer->text, 0);
	declare(declarer, signature->type, name);
	g_string_append(declarer->text, btf_vlen(signature) ? "(" : "(void");
	for (int i = 0; i < btf_vlen(signature); i++) {
		const struct btf_param *parameter = &btf_params(signature)[i];

		g_string_append(declarer->text, i ? ", " : "");
		if (parameter->type)
			declare(declarer, parameter->type, btf__name_by_offset(btf, parameter->name_off));
		else
			g_string_append(declarer->text, "...");
	}
	return g_string_append_c(declarer->text, ')')->str;
}

/* The caller frees it. */
static char *spell(struct pl_declarer *declarer, u32 type, const char *name)
{
	g_string_truncate(declarer->text, 0);
	declare(declarer, type, name);
	return g_strdup(declarer->text->str);
}

static void add_members(struct pl_declarer *declarer, struct pl_outline *outline, const struct btf_type *compound,
			u64 bit_offset, const char *prefix)
{
	const struct btf *btf = declarer->btf;

	for (u32 i = 0; i < btf_vlen(compound); i++) {
		const struct btf_member *member = &btf_members(compound)[i];
		const struct btf_type *type = btf__type_by_id(btf, member->type);
		u64 offset = bit_offset + btf_member_bit_offset(compound, i);
		g_autofree char *name = g_strconcat(prefix, btf__name_by_offset(btf, member->name_off), NULL);
		g_autofree char *inner = g_strconcat(name, member->name_off ? "." : "", NULL);

		while (btf_is_mod(type) || (!member->name_off && btf_is_typedef(type)))
			type = btf__type_by_id(btf, type->type);
		if (btf_is_composite(type) && (!type->name_off || !member->name_off))
			add_members(declarer, outline, type, offset, inner);
		else if (member->name_off)
			pl_outline_add_member(outline, offset, btf_member_bitfield_size(compound, i),
					      spell(declarer, member->type, name));
	}
}

GPtrArray *pl_declare_structs(struct pl_declarer *declarer, const struct btf *btf, const char *pattern)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GPtrArray *outlines = pl_outlines_new();

	if (!use_types(declarer, btf))
		return outlines;
	for (u32 id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *named = btf__type_by_id(btf, id);

		if ((!btf_is_composite(named) && !btf_is_typedef(named)) || !named->name_off ||
		    !pl_glob_match_string(pattern, btf__name_by_offset(btf, named->name_off)))
			continue;

		u32 resolved = MAX(btf__resolve_type(btf, id), 0);
		const struct btf_type *type = btf__type_by_id(btf, resolved);

		if (!btf_is_composite(type) || !g_hash_table_add(seen, GUINT_TO_POINTER(resolved)))
			continue;

		char *name = spell(declarer, type->name_off ? resolved : id, "");

		add_members(declarer, pl_outlines_add(outlines, name, type->size), type, 0, "");
	}
	return outlines;
}

void pl_declarer_clear(struct pl_declarer *declarer)
{
	btf_dump__free(declarer->dump);
	if (declarer->text)
		g_string_free(declarer->text, true);
}
