#include "spec/user_target.h"

#include "spec/scan.h"

/* Not part of "::", or of a C++ name's ABI tag, as in f[abi:cxx11]. */
static bool is_separator(const char *text, size_t index)
{
	bool is_in_tag = index >= strlen("[abi") && g_str_has_prefix(text + index - strlen("[abi"), "[abi:");

	return text[index] == ':' && text[index - 1] != ':' && text[index + 1] != ':' && !is_in_tag;
}

char *pl_user_cut_name(char *text)
{
	for (size_t i = strlen(text); i-- > 1;) {
		if (is_separator(text, i)) {
			text[i] = '\0';
			return text[i + 1] ? text + i + 1 : NULL;
		}
	}
	return NULL;
}

static char *unquoted(char *text)
{
	return g_strstrip(g_strdelimit(text, "\"", ' '));
}

static void parse_function(char *text, struct pl_section *place)
{
	char *plus = strrchr(text, '+');

	if (plus && pl_parse_unsigned(g_strstrip(plus + 1), &place->offset))
		*plus = '\0';
	text = unquoted(text);
	place->function = !plus && pl_parse_unsigned(text, &place->offset) ? NULL : text;
}

/* The text has been cut at its last colon, before @last. A number there is a line if another colon comes before. */
static bool parse_line(struct pl_user_target *target, const char *last)
{
	g_autofree char *digits = unquoted(g_strdup(last));
	guint64 line;

	if (!g_ascii_string_to_unsigned(digits, 10, 1, G_MAXINT32, &line, NULL))
		return false;

	char *source = pl_user_cut_name(target->text);

	if (!source)
		return false;
	target->place.source = unquoted(source);
	target->place.line = line;
	target->place.has_line = true;
	target->name = g_strdup_printf("%s:%u", target->place.source, target->place.line);
	return true;
}

void pl_user_target_parse(struct pl_user_target *target, const char *text)
{
	*target = (struct pl_user_target){ .text = g_strdup(text), .place.inlines = true };
	target->file = target->text;

	char *last = pl_user_cut_name(target->text);

	if (!last || parse_line(target, last))
		return;
	target->name = g_strdup(last);
	parse_function(last, &target->place);
}

void pl_user_target_clear(struct pl_user_target *target)
{
	g_free(target->text);
	g_free(target->name);
}
