#include "probe/kernel/declaration.h"

#include <bpf/btf.h>

#include "compile/kernel_types.h"

static void declare(struct pl_declarer *declarer, u32 type, const char *name)
{
	LIBBPF_OPTS(btf_dump_emit_type_decl_opts, options, .field_name = name);

	btf_dump__emit_type_decl(declarer->dump, type, &options);
}

const char *pl_declare_function(struct pl_declarer *declarer, const struct pl_kernel_function *function,
				const char *name)
{
	const struct btf *btf = function->btf;
	const struct btf_type *signature = btf__type_by_id(btf, btf__type_by_id(btf, function->id)->type);

	if (declarer->btf != btf) {
		pl_declarer_clear(declarer);
		declarer->btf = btf;
		declarer->text = g_string_new(NULL);
		declarer->dump = pl_btf_dump_new(btf, declarer->text);
	}
	if (!declarer->dump)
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

void pl_declarer_clear(struct pl_declarer *declarer)
{
	btf_dump__free(declarer->dump);
	if (declarer->text)
		g_string_free(declarer->text, true);
}
