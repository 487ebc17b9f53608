#include "object/params.h"

#include <bpf/btf.h>

#include "base/escape.h"
#include "base/nearest.h"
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

/* The id of @symbol's variable, when it is a parameter; else 0. */
static u32 variable_of(const struct pl_script *script, const Elf64_Sym *symbol)
{
	const Elf64_Shdr *section = symbol ? pl_object_section_of(script->object, symbol) : NULL;

	if (!script->btf || !section || strcmp(pl_object_section_name(script->object, section), ".rodata") != 0)
		return 0;

	int id = btf__find_by_name_kind(script->btf, pl_object_symbol_name(script->object, symbol), BTF_KIND_VAR);

	return id > 0 && is_volatile(script->btf, btf__type_by_id(script->btf, id)->type) ? id : 0;
}

bool pl_param_exists(const struct pl_script *script, const char *name)
{
	return variable_of(script, pl_object_symbol(script->object, name));
}

static int by_place(const void *left, const void *right, void *object)
{
	return (int)(pl_object_symbol(object, *(char **)left)->st_value -
		     pl_object_symbol(object, *(char **)right)->st_value);
}

GPtrArray *pl_params_list(const struct pl_script *script)
{
	GPtrArray *names = g_ptr_array_new();

	pl_object_for_each_symbol(symbol, script->object)
		if (variable_of(script, symbol))
			g_ptr_array_add(names, (void *)pl_object_symbol_name(script->object, symbol));
	g_ptr_array_sort_with_data(names, by_place, script->object);
	return names;
}

bool pl_param_fail_unknown(const struct pl_script *script, const char *name, GError **error)
{
	g_autoptr(GPtrArray) names = pl_params_list(script);
	g_auto(pl_nearest) nearest = { .wanted = name };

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
	*value = pl_value_of(type, pl_object_value(script->object, symbol), MIN(type->size, symbol->st_size));
	return true;
}

static bool parse_named(const struct pl_type *type, const char *text, __int128 *number)
{
	static const char *const truths[] = { "false", "true", "no", "yes", "off", "on" };

	for (size_t i = 0; type->kind == PL_TYPE_BOOL && i < G_N_ELEMENTS(truths); i++) {
		if (!g_ascii_strcasecmp(text, truths[i])) {
			*number = i % 2;
			return true;
		}
	}
	for (u32 i = 0; type->kind == PL_TYPE_ENUM && i < type->count; i++) {
		if (!strcmp(text, type->enumerators[i].name)) {
			*number = type->is_signed ? (__int128)type->enumerators[i].value
						  : (u64)type->enumerators[i].value;
			return true;
		}
	}
	return false;
}

/* Decimal, or hexadecimal after "0x". A leading zero does not mean octal. */
static bool parse_number(const char *text, __int128 *number)
{
	bool negative = *text == '-';
	const char *digits = text + (negative || *text == '+');
	bool is_hex = !g_ascii_strncasecmp(digits, "0x", 2);
	g_autoptr(GError) why = NULL;
	guint64 magnitude;

	if (g_ascii_string_to_unsigned(digits + 2 * is_hex, is_hex ? 16 : 10, 0, UINT64_MAX, &magnitude, &why))
		*number = magnitude;
	else if (why->code == G_NUMBER_PARSER_ERROR_OUT_OF_BOUNDS)
		*number = (__int128)UINT64_MAX + 1;
	else
		return false;
	*number = negative ? -*number : *number;
	return true;
}

static char *choices_of(const struct pl_type *type)
{
	GString *text = g_string_new(type->kind == PL_TYPE_BOOL ? "true, false or " : "");

	for (u32 i = 0; type->kind == PL_TYPE_ENUM && i < type->count; i++)
		g_string_append_printf(text, "%s%s", type->enumerators[i].name, i + 1 < type->count ? ", " : " or ");
	return g_string_free(text, false);
}

/* As a script writes it. Some of those names are macros, which leave no trace in the object. */
static const char *type_name(const struct pl_type *type)
{
	static const char *const macros[][2] = {
		{ "_Bool", "bool" },
		{ "enum pl_signal", "as_signal" },
		{ "enum pl_capability", "as_capability" },
		{ "enum pl_tcp_state", "as_tcp_state" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(macros); i++)
		if (!strcmp(type->name, macros[i][0]))
			return macros[i][1];
	return type->name;
}

static bool set_integer(const struct pl_value *value, const char *name, const char *text, GError **error)
{
	const struct pl_type *type = value->type;
	u32 bits = type->kind == PL_TYPE_BOOL ? 1 : MIN(type->size * 8, 64) - type->is_signed;
	__int128 highest = ((__int128)1 << bits) - 1, lowest = type->is_signed ? -highest - 1 : 0, number;
	g_autofree char *choices = choices_of(type);
	bool understood = parse_named(type, text, &number) || parse_number(text, &number);

	if (!understood || number < lowest || number > highest)
		return pl_fail(error, PL_ERROR_USAGE,
			       "%s=%s is %s: '%s' is a %s, and takes %sa whole number from %" PRId64 " to %" PRIu64,
			       name, text, understood ? "out of range" : "not a value", name, type_name(type), choices,
			       (s64)lowest, (u64)highest);
	memcpy((u8 *)value->data, &number, value->size);
	return true;
}

static bool set_value(const struct pl_value *value, const char *name, const char *text, GError **error)
{
	if (pl_type_is_integer(value->type))
		return set_integer(value, name, text, error);
	if (value->type->kind != PL_TYPE_CHARS)
		return pl_fail(error, PL_ERROR_USAGE, "'%s' is a %s; only integers, enums and char arrays can be set",
			       name, value->type->name);
	if (strlen(text) >= value->size)
		return pl_fail(error, PL_ERROR_USAGE,
			       "the value of '%s' is too long: it has %zu bytes, and the script has room for %u", name,
			       strlen(text), MAX(value->size, 1) - 1);
	strncpy((char *)value->data, text, value->size);
	return true;
}

bool pl_script_set_param(struct pl_script *script, const char *name, const char *text, GError **error)
{
	struct pl_types *types = pl_types_new();
	struct pl_value value;
	bool done = pl_param_get(script, types, name, &value, error) && set_value(&value, name, text, error);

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

		if (!pl_param_get(script, types, name, &value, NULL) ||
		    (value.type->kind != PL_TYPE_CHARS && !pl_type_is_integer(value.type)))
			continue;

		g_autofree char *usage = g_strdup_printf("  --param %s=<%s> (default ", name, type_name(value.type));

		pl_put_escaped(&out, usage, strlen(usage));
		put_default(&out, &value);
		pl_put_text(&out, ")\n");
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
