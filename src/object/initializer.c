#include "object/initializer.h"

#include "object/expression.h"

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

/* Some of those names are macros, which leave no trace in the object. */
const char *pl_type_written_name(const struct pl_type *type)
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

/* Bit by bit, since it may be a bitfield. */
static void store_integer(const struct pl_value *value, unsigned __int128 number)
{
	u8 *bytes = (u8 *)value->data;

	for (u32 i = 0; i < (value->bit_size ?: value->type->size * 8); i++) {
		u32 bit = value->bit_offset + i;

		bytes[bit / 8] &= ~(1 << bit % 8);
		bytes[bit / 8] |= (number >> i & 1) << bit % 8;
	}
}

static bool set_integer(const struct pl_value *value, const char *name, const char *text, GError **error)
{
	const struct pl_type *type = value->type;
	u32 bits = type->kind == PL_TYPE_BOOL ? 1 : MIN(value->bit_size ?: type->size * 8, 64) - type->is_signed;
	__int128 highest = ((__int128)1 << bits) - 1, lowest = type->is_signed ? -highest - 1 : 0, number;
	g_autofree char *choices = choices_of(type);
	bool understood = parse_named(type, text, &number) || parse_number(text, &number);

	if (!understood || number < lowest || number > highest)
		return pl_fail(error, PL_ERROR_USAGE,
			       "%s=%s is %s: '%s' is a %s, and takes %sa whole number from %" PRId64 " to %" PRIu64,
			       name, text, understood ? "out of range" : "not a value", name,
			       pl_type_written_name(type), choices, (s64)lowest, (u64)highest);
	store_integer(value, number);
	return true;
}

static char *bytes_of(const struct pl_value *value)
{
	return (char *)value->data + value->bit_offset / 8;
}

static bool set_text(const struct pl_value *value, const char *name, const char *text, GError **error)
{
	u32 size = value->type->size;

	if (strlen(text) >= size)
		return pl_fail(error, PL_ERROR_USAGE,
			       "the value of '%s' is too long: it has %zu bytes, and the script has room for %u", name,
			       strlen(text), MAX(size, 1) - 1);
	strncpy(bytes_of(value), text, size);
	return true;
}

/* @text without the blanks around it, and without one pair of @marks, such as "[]", if it has them. */
static char *inside(const char *text, const char *marks)
{
	g_autofree char *plain = g_strstrip(g_strdup(text));
	size_t length = strlen(plain);

	if (length >= 2 && plain[0] == marks[0] && plain[length - 1] == marks[1])
		return g_strndup(plain + 1, length - 2);
	return g_steal_pointer(&plain);
}

/* Inside a list or a struct, text may stand in quotes. */
static bool set_part(const struct pl_value *part, const char *name, const char *text, GError **error)
{
	g_autofree char *plain = inside(text, "\"\"");

	return pl_value_set(part, name, plain, error);
}

static bool set_elements(const struct pl_value *value, const char *name, const char *text, GError **error)
{
	g_autofree char *list = inside(text, "[]");
	g_auto(GStrv) parts = pl_expressions_split(list);
	u32 count = *list ? g_strv_length(parts) : 0;

	if (count > value->type->count)
		return pl_fail(error, PL_ERROR_USAGE, "'%s' has room for %u values, and not for %u", name,
			       value->type->count, count);
	memset(bytes_of(value), 0, value->type->size);
	for (u32 i = 0; i < count; i++) {
		struct pl_value element = pl_value_element(value, i);
		g_autofree char *path = g_strdup_printf("%s[%u]", name, i);

		if (!set_part(&element, path, parts[i], error))
			return false;
	}
	return true;
}

static bool set_members(const struct pl_value *value, const char *name, const char *text, GError **error)
{
	g_autofree char *list = inside(text, "{}");
	g_auto(GStrv) parts = pl_expressions_split(list);

	memset(bytes_of(value), 0, value->type->size);
	for (char **part = parts; *list && *part; part++) {
		g_auto(GStrv) sides = g_strsplit(*part, "=", 2);
		struct pl_value member;

		if (g_strv_length(sides) != 2)
			return pl_fail(error, PL_ERROR_USAGE,
				       "'%s' is a struct; write its value as {MEMBER=VALUE, ...}", name);
		if (!*g_strstrip(sides[0]) || !pl_value_find(value, sides[0], &member))
			return pl_fail(error, PL_ERROR_USAGE, "'%s' has no member '%s'", name, sides[0]);

		g_autofree char *path = g_strconcat(name, ".", sides[0], NULL);

		if (!set_part(&member, path, sides[1], error))
			return false;
	}
	return true;
}

bool pl_value_set(const struct pl_value *value, const char *name, const char *text, GError **error)
{
	if (!pl_value_is_whole(value))
		return pl_fail(error, PL_ERROR_SCRIPT, "'%s' is smaller than its type; build the script again", name);
	if (pl_type_is_integer(value->type))
		return set_integer(value, name, text, error);
	if (value->type->kind == PL_TYPE_CHARS)
		return set_text(value, name, text, error);
	if (value->type->kind == PL_TYPE_ARRAY)
		return set_elements(value, name, text, error);
	if (pl_type_is_compound(value->type))
		return set_members(value, name, text, error);
	return pl_fail(error, PL_ERROR_USAGE, "'%s' is a %s, which cannot be set", name, value->type->name);
}
