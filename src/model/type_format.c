/*
 * Type trees from tracepoint formats. Only the ID and the field lines are read. They may come from a hostile file,
 * which libtraceevent's parser is not made for.
 */
#include "base/escape.h"
#include "model/catalog.h"
#include "model/type_check.h"

#define MAX_FIELDS 4096

/* "field:TYPE NAME[COUNT]; offset:N; size:N; signed:N;" */
struct field {
	char *type;
	char *name;
	char *count; /* NULL unless it is an array */
	u32 offset;
	u32 size;
	bool is_signed;
};

/* The size of a dynamic array's elements is not in the format. Those of any other type are taken as bytes. */
static const struct {
	const char *name;
	u8 size;
	bool is_signed;
} element_types[] = {
	{ "u16", 2, false },
	{ "u32", 4, false },
	{ "u64", 8, false },
	{ "s8", 1, true },
	{ "s16", 2, true },
	{ "s32", 4, true },
	{ "s64", 8, true },
	{ "int", 4, true },
	{ "unsigned int", 4, false },
	{ "long", 8, true },
	{ "unsigned long", 8, false },
};

static bool number_after(const char *text, const char *label, u32 *number)
{
	const char *at = strstr(text, label);
	char *end;

	if (!at)
		return false;
	at += strlen(label);

	u64 value = g_ascii_strtoull(at, &end, 10);

	*number = value;
	return end != at && value <= UINT32_MAX;
}

/* @line is what follows "field:". It is cut up in place, except for the type, which the caller frees. */
static bool split_field(char *line, struct field *field)
{
	char *end = strchr(line, ';');
	u32 is_signed = 0;

	if (!end || !number_after(end, "offset:", &field->offset) || !number_after(end, "size:", &field->size) ||
	    field->offset > UINT16_MAX || field->size > UINT16_MAX)
		return false;
	field->is_signed = number_after(end, "signed:", &is_signed) && is_signed;
	*end = '\0';
	end = line + strlen(g_strstrip(line));
	while (end > line && end[-1] == ']' && (end = memrchr(line, '[', end - line))) {
		field->count = field->count ? "" : end + 1; /* several dimensions are taken as one */
		*end = '\0';
	}
	if (!end)
		return false;
	for (field->name = end; field->name > line && (g_ascii_isalnum(field->name[-1]) || field->name[-1] == '_');)
		field->name--;
	field->type = g_strstrip(g_strndup(line, field->name - line));
	return field->name[0];
}

static struct pl_type *new_integer(struct pl_types *types, const char *name, u32 size, bool is_signed)
{
	struct pl_type *type = pl_types_alloc(types, sizeof(*type));

	*type = (struct pl_type){ .name = pl_types_strdup(types, name), .size = size, .is_signed = is_signed };
	type->kind = !strcmp(name, "bool") && size == 1 ? PL_TYPE_BOOL : PL_TYPE_INT;
	type->hint = strchr(name, '*') ? PL_HINT_POINTER : PL_HINT_NONE;
	return type;
}

static const struct pl_type *element_named(struct pl_types *types, const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(element_types); i++)
		if (!strcmp(name + strspn(name, "_"), element_types[i].name))
			return new_integer(types, name, element_types[i].size, element_types[i].is_signed);
	return new_integer(types, "u8", 1, false);
}

static bool is_char(const char *name)
{
	return !strcmp(name, "char") || !strcmp(name, "const char");
}

static bool is_integer_size(u32 size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static void fill_dynamic(struct pl_types *types, struct field *field, struct pl_type *type)
{
	char *element = strchr(field->type, ' ') + 1;

	*strchrnul(element, '[') = '\0';
	type->is_relative = g_str_has_prefix(field->type, "__rel_loc");
	type->kind = is_char(g_strstrip(element)) ? PL_TYPE_STRING : PL_TYPE_SEQUENCE;
	type->element = element_named(types, element);
}

/* Whatever is no integer and no text is an array, of bytes if need be. */
static void fill_array(struct pl_types *types, const struct field *field, struct pl_type *type)
{
	char *end = NULL;
	u64 count = field->count ? g_ascii_strtoull(field->count, &end, 10) : 0;
	g_autofree char *name = NULL;

	if (count && *end == ']' && field->size % count == 0 && is_integer_size(field->size / count))
		type->element = new_integer(types, field->type, field->size / count, field->is_signed);
	else
		type->element = element_named(types, field->type);
	if (field->size % type->element->size)
		type->element = element_named(types, "u8");
	type->kind = is_char(field->type) && type->element->size == 1 ? PL_TYPE_CHARS : PL_TYPE_ARRAY;
	type->count = field->size / type->element->size;
	name = g_strdup_printf("%s[%u]", type->kind == PL_TYPE_CHARS ? "char" : type->element->name, type->count);
	type->name = pl_types_strdup(types, name);
}

static const struct pl_type *type_of(struct pl_types *types, struct field *field)
{
	bool is_dynamic = field->size == 4 &&
			  (g_str_has_prefix(field->type, "__data_loc ") || g_str_has_prefix(field->type, "__rel_loc "));

	if (!is_dynamic && !field->count && is_integer_size(field->size))
		return new_integer(types, field->type, field->size, field->is_signed);

	struct pl_type *type = pl_types_alloc(types, sizeof(*type));

	*type = (struct pl_type){ .name = pl_types_strdup(types, field->type), .size = field->size };
	if (is_dynamic)
		fill_dynamic(types, field, type);
	else
		fill_array(types, field, type);
	return type;
}

static bool add_field(struct pl_types *types, GHashTable *checker, GArray *members, char *line, GError **error)
{
	g_autofree char *shown = pl_escaped(line);
	struct field field = {};
	bool understood = split_field(line, &field);
	g_autofree char *type_name = field.type;

	if (!understood)
		return pl_fail(error, PL_ERROR_DATA, "cannot understand the tracepoint field '%.200s'", shown);
	if (members->len == MAX_FIELDS)
		return pl_fail(error, PL_ERROR_DATA, "a tracepoint has more than %d fields", MAX_FIELDS);

	struct pl_member member = { pl_types_strdup(types, field.name), type_of(types, &field), field.offset * 8, 0 };

	g_array_append_val(members, member);
	if (member.type->element && !pl_type_check(checker, member.type->element, error))
		return false;
	return pl_type_check(checker, member.type, error);
}

static const struct pl_type *struct_of(struct pl_types *types, const GArray *members)
{
	struct pl_type *type = pl_types_alloc(types, sizeof(*type));
	struct pl_member *copy = pl_types_alloc(types, members->len * sizeof(*copy));

	*type = (struct pl_type){ .kind = PL_TYPE_STRUCT, .name = "", .count = members->len, .members = copy };
	for (u32 i = 0; i < members->len; i++) {
		copy[i] = g_array_index(members, struct pl_member, i);
		type->size = MAX(type->size, copy[i].bit_offset / 8 + copy[i].type->size);
	}
	return type;
}

const struct pl_type *pl_type_from_format(struct pl_types *types, const char *format, u32 *id, GError **error)
{
	g_autoptr(GHashTable) checker = pl_type_checker_new();
	g_autoptr(GArray) members = g_array_new(false, false, sizeof(struct pl_member));
	g_autofree char *copy = g_strdup(format);
	bool seen_field = false, in_common = true;
	u32 unwanted;

	if (!number_after(format, "\nID:", id ?: &unwanted)) {
		pl_fail(error, PL_ERROR_DATA, "a tracepoint's format has no ID");
		return NULL;
	}
	for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && !g_str_has_prefix(line, "print fmt:");) {
		line += strspn(line, " \t");
		if (!line[0] && seen_field)
			in_common = false;
		if (!g_str_has_prefix(line, "field:"))
			continue;
		seen_field = true;
		if (!(in_common && strstr(line, " common_")) &&
		    !add_field(types, checker, members, line + strlen("field:"), error))
			return NULL;
	}

	const struct pl_type *type = struct_of(types, members);

	return pl_type_check(checker, type, error) ? type : NULL;
}
