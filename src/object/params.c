#include "object/params.h"

#include <bpf/btf.h>

#include "base/escape.h"
#include "base/nearest.h"
#include "object/initializer.h"
#include "object/object.h"

static bool is_volatile(const struct btf *btf, u32 id)
{
	for (int depth = 0; depth < PL_MAX_TYPE_DEPTH; depth++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (!type || btf_is_volatile(type))
			return type;
		if (!btf_is_array(type) && !btf_is_mod(type) && !btf_is_typedef(type))
			break;
		id = btf_is_array(type) ? btf_array(type)->type : type->type;
	}
	return false;
}

static bool is_constant(const struct pl_script *script, const Elf64_Sym *symbol)
{
	return g_str_has_prefix(pl_object_section_name_of(script->object, symbol), ".rodata");
}

/* The bytes of a global variable before the script is loaded, or NULL for any other symbol. */
static u8 *bytes_of(const struct pl_script *script, const Elf64_Sym *symbol)
{
	const char *section = pl_object_section_name_of(script->object, symbol);
	u64 room = script->bss ? script->bss->len : 0;

	if (!strcmp(section, ".bss") && symbol->st_value < room && symbol->st_size <= room - symbol->st_value)
		return script->bss->data + symbol->st_value;
	if (pl_object_section_of(script->object, symbol) &&
	    (is_constant(script, symbol) || g_str_has_prefix(section, ".data")))
		return pl_object_value(script->object, symbol);
	return NULL;
}

/* The id of @symbol's variable, when it can be set; else 0. The compiler folds a constant that is not volatile. */
static u32 variable_of(const struct pl_script *script, const Elf64_Sym *symbol)
{
	if (!script->btf || !symbol || !bytes_of(script, symbol))
		return 0;

	int id = btf__find_by_name_kind(script->btf, pl_object_symbol_name(script->object, symbol), BTF_KIND_VAR);

	if (id <= 0)
		return 0;
	return !is_constant(script, symbol) || is_volatile(script->btf, btf__type_by_id(script->btf, id)->type) ? id
														: 0;
}

bool pl_param_exists(const struct pl_script *script, const char *name)
{
	return variable_of(script, pl_object_symbol(script->object, name));
}

/* A script that probelet's macros made has PARAM() for its parameters. */
static bool is_listed(const struct pl_script *script, const Elf64_Sym *symbol)
{
	if (!variable_of(script, symbol))
		return false;
	return is_constant(script, symbol) ||
	       (pl_script_is_for_libbpf(script) && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL);
}

static int by_place(const void *left, const void *right, void *object)
{
	const Elf64_Sym *first = pl_object_symbol(object, *(char **)left);
	const Elf64_Sym *second = pl_object_symbol(object, *(char **)right);

	if (first->st_shndx != second->st_shndx)
		return first->st_shndx - second->st_shndx;
	return (int)(first->st_value - second->st_value);
}

GPtrArray *pl_params_list(const struct pl_script *script)
{
	GPtrArray *names = g_ptr_array_new();

	pl_object_for_each_symbol(symbol, script->object)
		if (is_listed(script, symbol))
			g_ptr_array_add(names, (void *)pl_object_symbol_name(script->object, symbol));
	g_ptr_array_sort_with_data(names, by_place, script->object);
	return names;
}

bool pl_param_fail_unknown(const struct pl_script *script, const char *name, GError **error)
{
	g_autoptr(GPtrArray) names = pl_params_list(script);
	g_auto(pl_nearest) nearest = { .wanted = name };
	const Elf64_Sym *symbol = pl_object_symbol(script->object, name);

	if (script->btf && symbol && is_constant(script, symbol))
		return pl_fail(error, PL_ERROR_USAGE,
			       "%s: the compiler may have copied '%s' into the code; declare it const volatile",
			       script->path, name);
	if (!names->len)
		return pl_fail(error, PL_ERROR_USAGE, "%s has no parameter '%s', nor any other", script->path, name);
	for (guint i = 0; i < names->len; i++)
		pl_nearest_offer(&nearest, names->pdata[i]);
	return pl_fail(error, PL_ERROR_USAGE, "%s has no parameter '%s'%s\n'probelet run %s --help' lists them",
		       script->path, name, pl_nearest_hint(&nearest), script->path);
}

bool pl_param_get(const struct pl_script *script, struct pl_types *types, const char *name, struct pl_value *value,
		  GError **error)
{
	const Elf64_Sym *symbol = pl_object_symbol(script->object, name);
	u32 id = variable_of(script, symbol);

	if (!id)
		return pl_param_fail_unknown(script, name, error);

	const struct pl_type *type = pl_type_from_btf(types, script->btf, id, error);

	if (!type)
		return false;
	*value = pl_value_of(type, bytes_of(script, symbol), MIN(type->size, symbol->st_size));
	return true;
}

bool pl_script_set_param(struct pl_script *script, const char *name, const char *text, GError **error)
{
	struct pl_types *types = pl_types_new();
	struct pl_value value;
	bool done = pl_param_get(script, types, name, &value, error) && pl_value_set(&value, name, text, error);

	pl_types_free(types);
	return done;
}

static void put_default(struct pl_buffer *out, const struct pl_value *value)
{
	size_t length;

	if (value->type->kind == PL_TYPE_CHARS) {
		const char *text = pl_value_text(value, &length);

		pl_put_quoted(out, text, length);
	} else if (value->type->kind == PL_TYPE_BOOL) {
		pl_put_text(out, pl_value_int(value) ? "true" : "false");
	} else if (value->type->kind == PL_TYPE_ENUM && pl_value_enumerator(value)) {
		pl_put_escaped(out, pl_value_enumerator(value), strlen(pl_value_enumerator(value)));
	} else {
		pl_put_int128(out, pl_value_int128(value), value->type->is_signed);
	}
}

char *pl_params_describe(const struct pl_script *script)
{
	g_autoptr(GPtrArray) names = pl_params_list(script);
	struct pl_types *types = pl_types_new();
	g_auto(pl_buffer) out = { 0 };
	struct pl_value value;

	for (guint i = 0; i < names->len; i++) {
		const char *name = names->pdata[i];

		if (!pl_param_get(script, types, name, &value, NULL) || value.type->kind == PL_TYPE_FLOAT)
			continue;

		g_autofree char *usage = g_strdup_printf("  --param %s=<%s>", name, pl_type_written_name(value.type));

		pl_put_escaped(&out, usage, strlen(usage));
		if (value.type->kind == PL_TYPE_CHARS || pl_type_is_integer(value.type)) {
			pl_put_text(&out, " (default ");
			put_default(&out, &value);
			pl_put_char(&out, ')');
		}
		pl_put_char(&out, '\n');
		for (guint index = 0; index < script->declarations->len; index++) {
			const struct pl_declaration *declaration = pl_script_declaration(script, index);

			if (declaration->head.kind != PL_DECLARATION_PARAM || strcmp(declaration->text, name) != 0)
				continue;
			pl_put_text(&out, "      ");
			pl_put_lines(&out, declaration->help, strlen(declaration->help));
			pl_put_char(&out, '\n');
		}
	}
	pl_types_free(types);
	return out.length ? g_strndup(out.data, out.length) : g_strdup("  (none)\n");
}

static bool append_param(const struct pl_script *script, const char *name, GString *target, GError **error)
{
	struct pl_types *types = pl_types_new();
	struct pl_value value;
	const char *text = NULL;
	size_t length = 0;

	if (pl_param_get(script, types, name, &value, NULL) && value.type->kind == PL_TYPE_CHARS)
		text = pl_value_text(&value, &length);
	pl_types_free(types);
	if (!text)
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "%s: a probe names $%s; declare it: PARAM(char[256], %s, \"\", \"help\")", script->path,
			       name, name);
	if (!length)
		return pl_fail(error, PL_ERROR_USAGE, "%s needs a value for '%s': add --param %s=VALUE", script->path,
			       name, name);
	g_string_append_len(target, text, (gssize)length);
	return true;
}

static bool expand_target(const struct pl_script *script, struct pl_probe *probe, GError **error)
{
	g_autoptr(GString) target = g_string_new(NULL);

	for (const char *at = probe->target; *at; at++) {
		bool starts_part = at == probe->target || at[-1] == ':';
		size_t length =
			*at == '$' && starts_part ? strspn(at + 1, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_") : 0;
		g_autofree char *name = g_strndup(at + 1, length);

		if (!length)
			g_string_append_c(target, *at);
		else if (!append_param(script, name, target, error))
			return false;
		at += length;
	}
	probe->target = g_string_chunk_insert(script->texts, target->str);
	return true;
}

bool pl_params_expand_targets(struct pl_script *script, GError **error)
{
	for (guint i = 0; i < script->probes->len; i++) {
		struct pl_probe *probe = script->probes->pdata[i];

		if (probe->kind && !expand_target(script, probe, error))
			return false;
	}
	return true;
}
