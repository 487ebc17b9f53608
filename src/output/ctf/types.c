#include "output/ctf/types.h"

#include "base/escape.h"

#define MAX_UNNAMED_VALUES 4096

static const char *const keywords[] = {
	"align",    "callsite", "char",	     "clock",	"const", "double", "enum",	     "env",
	"event",    "float",	"integer",   "int",	"long",	 "short",  "floating_point", "signed",
	"stream",   "string",	"struct",    "trace",	"void",	 "_Bool",  "_Complex",	     "_Imaginary",
	"unsigned", "variant",	"typealias", "typedef", NULL,
};

static bool is_wide(const struct pl_type *type)
{
	return type->size > sizeof(u64);
}

void pl_ctf_types_clear(struct pl_ctf_types *types)
{
	g_clear_pointer(&types->unnamed, g_hash_table_unref);
}

static void remember_unnamed(struct pl_ctf_types *types, const struct pl_type *type, u64 number)
{
	if (!types->unnamed)
		types->unnamed = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);

	GHashTable *numbers = g_hash_table_lookup(types->unnamed, type);

	if (!numbers) {
		numbers = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
		g_hash_table_insert(types->unnamed, (void *)type, numbers);
	}
	if (g_hash_table_size(numbers) < MAX_UNNAMED_VALUES && !g_hash_table_contains(numbers, &number))
		g_hash_table_add(numbers, g_memdup2(&number, sizeof(number)));
}

void pl_ctf_put_string(struct pl_buffer *out, const char *text, size_t length)
{
	pl_put_recoverable(out, text, length);
	pl_put_char(out, '\0');
}

static void put_integer(struct pl_buffer *out, const struct pl_value *value)
{
	if (G_UNLIKELY(is_wide(value->type))) {
		pl_put_int128(out, pl_value_int128(value), value->type->is_signed);
		pl_put_char(out, '\0');
		return;
	}

	u64 number = GUINT64_TO_LE(pl_value_int(value));

	memcpy(pl_buffer_reserve(out, sizeof(number)), &number, sizeof(number));
	out->length += value->type->size;
}

static void put_elements(struct pl_ctf_types *types, struct pl_buffer *out, const struct pl_value *value, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		struct pl_value element = pl_value_element(value, i);

		pl_ctf_put_value(types, out, &element);
	}
}

void pl_ctf_put_value(struct pl_ctf_types *types, struct pl_buffer *out, const struct pl_value *value)
{
	const struct pl_type *type = value->type;
	struct pl_members walk;
	const char *text;
	size_t length;

	switch (type->kind) {
	case PL_TYPE_ENUM:
		if (!pl_value_enumerator(value))
			remember_unnamed(types, type, pl_value_int(value));
		put_integer(out, value);
		break;
	case PL_TYPE_INT:
	case PL_TYPE_BOOL:
		put_integer(out, value);
		break;
	case PL_TYPE_FLOAT:
		pl_put_binary(out, double, pl_value_float(value));
		break;
	case PL_TYPE_CHARS:
	case PL_TYPE_STRING:
		text = pl_value_text(value, &length);
		pl_ctf_put_string(out, text, length);
		break;
	case PL_TYPE_SEQUENCE:
		pl_put_binary(out, u32, pl_value_count(value));
		put_elements(types, out, value, pl_value_count(value));
		break;
	case PL_TYPE_ARRAY:
		put_elements(types, out, value, type->count);
		break;
	case PL_TYPE_STRUCT:
	case PL_TYPE_UNION:
		for (pl_members_start(&walk, type); pl_members_next(&walk);) {
			struct pl_value member = pl_value_member(value, &walk.member);

			pl_ctf_put_value(types, out, &member);
		}
		break;
	}
}

void pl_ctf_put_literal(struct pl_buffer *out, const char *text)
{
	g_auto(pl_buffer) harmless = {};

	pl_put_recoverable(&harmless, text, strlen(text));
	pl_put_char(out, '"');
	for (size_t i = 0; i < harmless.length; i++) {
		if (harmless.data[i] == '"' || harmless.data[i] == '\\')
			pl_put_char(out, '\\');
		pl_put_char(out, harmless.data[i]);
	}
	pl_put_char(out, '"');
}

void pl_ctf_scope_clear(struct pl_ctf_scope *scope)
{
	g_clear_pointer(&scope->names, g_hash_table_unref);
}

/* Both babeltraces confuse a name with another that it equals once the underscore is dropped, so both are taken. */
static bool take_name(struct pl_ctf_scope *scope, const char *name)
{
	const char *shown = name + (name[0] == '_');

	if (g_hash_table_contains(scope->names, name) || g_hash_table_contains(scope->names, shown))
		return false;
	g_hash_table_add(scope->names, g_strdup(name));
	g_hash_table_add(scope->names, g_strdup(shown));
	return true;
}

static char *choose_name(struct pl_ctf_scope *scope, const char *wanted)
{
	bool needs_prefix =
		g_strv_contains(keywords, wanted) || (wanted[0] == '_' ? !scope->as_perf : !g_ascii_isalpha(wanted[0]));
	g_autofree char *legal = g_strconcat(needs_prefix ? "_" : "", wanted, NULL);

	if (!scope->names)
		scope->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_strcanon(legal, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
	if (!g_strv_contains(keywords, legal) && take_name(scope, legal))
		return g_steal_pointer(&legal);

	/* The count goes on from the last duplicate of this name, so that many of them cost no more than a few. */
	g_autofree char *key = g_strconcat(legal, "#", NULL);
	unsigned int count = GPOINTER_TO_UINT(g_hash_table_lookup(scope->names, key));

	for (;;) {
		g_autofree char *numbered = g_strdup_printf("%s_dupl_%u", legal, ++count);

		if (take_name(scope, numbered)) {
			g_hash_table_replace(scope->names, g_steal_pointer(&key), GUINT_TO_POINTER(count));
			return g_steal_pointer(&numbered);
		}
	}
}

static void declare_integer(const struct pl_ctf_scope *scope, const struct pl_type *type)
{
	struct pl_buffer *out = scope->out;
	bool is_hex = type->hint == PL_HINT_HEX || type->hint == PL_HINT_POINTER || type->hint == PL_HINT_SYMBOL ||
		      (scope->as_perf && !type->is_signed && type->name && strstr(type->name, "long"));

	if (is_wide(type))
		pl_put_text(out, "string");
	else
		pl_put_format(out, "integer { size = %u; align = 8; signed = %s; base = %d; }", type->size * 8,
			      type->is_signed ? "true" : "false", is_hex ? 16 : 10);
}

/* @number as an integer of @type holds it. */
static void put_enum_number(struct pl_buffer *out, const struct pl_type *type, u64 number)
{
	unsigned int spare = 64 - type->size * 8;

	if (type->is_signed)
		pl_put_signed(out, (s64)(number << spare) >> spare);
	else
		pl_put_unsigned(out, number << spare >> spare);
}

static void declare_enum(const struct pl_ctf_scope *scope, const struct pl_type *type)
{
	GHashTable *unnamed = scope->types->unnamed ? g_hash_table_lookup(scope->types->unnamed, type) : NULL;
	g_autoptr(GList) numbers = unnamed ? g_hash_table_get_keys(unnamed) : NULL;
	struct pl_buffer *out = scope->out;

	if (!type->count || is_wide(type)) {
		declare_integer(scope, type);
		return;
	}
	pl_put_text(out, "enum : ");
	declare_integer(scope, type);
	for (u32 i = 0; i < type->count; i++) {
		pl_put_text(out, i ? ", " : " { ");
		pl_ctf_put_literal(out, type->enumerators[i].name);
		pl_put_text(out, " = ");
		put_enum_number(out, type, type->enumerators[i].value);
	}
	for (const GList *number = numbers; number; number = number->next) {
		pl_put_text(out, ", \"");
		put_enum_number(out, type, *(const u64 *)number->data);
		pl_put_text(out, "\" = ");
		put_enum_number(out, type, *(const u64 *)number->data);
	}
	pl_put_text(out, " }");
}

/* A sequence gets here as an element, which has no room beside it for its count. */
static void declare_struct(const struct pl_ctf_scope *outer, const struct pl_type *type)
{
	g_auto(pl_ctf_scope) scope = { .types = outer->types, .out = outer->out, .indent = outer->indent + 1 };

	pl_put_text(scope.out, "struct {\n");
	if (type->kind == PL_TYPE_SEQUENCE)
		pl_ctf_declare_sequence(&scope, "len", "data", type->element);
	else
		pl_ctf_declare_members(&scope, type);
	pl_put_repeated(scope.out, '\t', outer->indent);
	pl_put_char(scope.out, '}');
}

/* @declarator is a chosen name, with the dimensions so far. */
static void declare_as(const struct pl_ctf_scope *scope, const char *declarator, const struct pl_type *type)
{
	if (type->kind == PL_TYPE_ARRAY) {
		g_autofree char *array = g_strdup_printf("%s[%u]", declarator, type->count);

		declare_as(scope, array, type->element);
		return;
	}
	pl_put_repeated(scope->out, '\t', scope->indent);
	if (type->kind == PL_TYPE_INT || type->kind == PL_TYPE_BOOL)
		declare_integer(scope, type);
	else if (type->kind == PL_TYPE_ENUM)
		declare_enum(scope, type);
	else if (type->kind == PL_TYPE_FLOAT)
		pl_put_text(scope->out, "floating_point { exp_dig = 11; mant_dig = 53; align = 8; }");
	else if (type->kind == PL_TYPE_CHARS || type->kind == PL_TYPE_STRING)
		pl_put_text(scope->out, "string");
	else
		declare_struct(scope, type);
	pl_put_format(scope->out, " %s;\n", declarator);
}

void pl_ctf_declare_sequence(struct pl_ctf_scope *scope, const char *count_name, const char *name,
			     const struct pl_type *element)
{
	static const struct pl_type count_type = { .kind = PL_TYPE_INT, .size = sizeof(u32) };
	g_autofree char *chosen = choose_name(scope, name);
	g_autofree char *count = choose_name(scope, count_name);
	g_autofree char *declarator = g_strdup_printf("%s[%s]", chosen, count);

	declare_as(scope, count, &count_type);
	declare_as(scope, declarator, element);
}

void pl_ctf_declare(struct pl_ctf_scope *scope, const char *name, const struct pl_type *type)
{
	if (type->kind == PL_TYPE_SEQUENCE) {
		g_autofree char *count_name = g_strconcat(name, "_length", NULL);

		pl_ctf_declare_sequence(scope, count_name, name, type->element);
	} else {
		g_autofree char *chosen = choose_name(scope, name);

		declare_as(scope, chosen, type);
	}
}

void pl_ctf_declare_members(struct pl_ctf_scope *scope, const struct pl_type *type)
{
	struct pl_members walk;

	for (pl_members_start(&walk, type); pl_members_next(&walk);)
		pl_ctf_declare(scope, walk.member.name, walk.member.type);
}
