#include "object/expression.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
#define OWN_PREFIX "current_"

/* What follows the name, literal, arrow, bracketed group or single character at @at. */
static const char *skip_piece(const char *at)
{
	if (strchr(NAME_CHARACTERS, *at))
		return at + strspn(at, NAME_CHARACTERS);
	if (*at == '"' || *at == '\'') {
		const char *end = at + 1;

		while (*end && *end != *at)
			end += *end == '\\' && end[1] ? 2 : 1;
		return *end ? end + 1 : end;
	}
	if (!strchr("([{", *at))
		return at + (g_str_has_prefix(at, "->") ? 2 : 1);

	int depth = 0;

	do {
		depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
		at = strchr("([{", *at) ? at + 1 : skip_piece(at);
	} while (*at && depth);
	return at;
}

GStrv pl_expressions_split(const char *text)
{
	g_autoptr(GStrvBuilder) list = g_strv_builder_new();

	while (*text) {
		const char *end = text;

		while (*end && *end != ',')
			end = skip_piece(end);

		g_autofree char *expression = g_strstrip(g_strndup(text, end - text));

		g_strv_builder_add(list, expression);
		text = *end ? end + 1 : end;
	}
	return g_strv_builder_end(list);
}

static bool is_operator(const char *piece)
{
	return strchr("+-*/%&|^<>?=", *piece) && !g_str_has_prefix(piece, "->");
}

bool pl_expression_is_computed(const char *expression)
{
	while (expression[0] == '(' && !*skip_piece(expression))
		expression++;
	/* A first operator has one operand. */
	for (const char *at = expression; *at; at = skip_piece(at))
		if (at != expression && is_operator(at))
			return true;
	return false;
}

static bool starts_name(const char *piece)
{
	return g_ascii_isalpha(*piece) || *piece == '_';
}

char *pl_expression_name(const char *expression)
{
	g_autofree char *name = NULL;
	bool follows_operator = false;

	for (const char *at = expression; *at;) {
		const char *end = skip_piece(at);
		bool holds_operand = *at == '(' && !*end && (!name || g_str_has_prefix(name, "BPF_CORE_READ"));

		/* Of (cast)(x) and of BPF_CORE_READ(a, b), the name is that of the last thing inside. */
		if (holds_operand) {
			g_clear_pointer(&name, g_free);
			end = at + 1;
		} else if (starts_name(at)) {
			if (name && follows_operator)
				return g_strdup("value");
			g_free(name);
			name = g_strndup(at, end - at);
		}
		follows_operator |= name && is_operator(at);
		at = end;
	}
	if (!name)
		return g_strdup("value");
	return g_strdup(name +
			(g_str_has_prefix(name, OWN_PREFIX) && name[strlen(OWN_PREFIX)] ? strlen(OWN_PREFIX) : 0));
}
