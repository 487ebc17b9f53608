#include "compile/signed_division.h"

#define DIVISION "^  %([\\w.]+) = s(div|rem) (?:exact )?i(\\d+) ([^,\\n]+), ([^,\\n]+)(.*)$"

enum group {
	RESULT = 1,
	OPERATION,
	BITS,
	DIVIDEND,
	DIVISOR,
	METADATA
};

bool pl_signed_division_was_refused(const char *message)
{
	return strstr(message, "signed division") != NULL;
}

/* A sign is 0 or -1, so (x ^ sign) - sign negates x or leaves it. */
static void put_magnitude(GString *out, const char *name, const char *bits, const char *operand)
{
	g_string_append_printf(out, "  %%%s.sign = ashr i%s %s, %" PRIu64 "\n", name, bits, operand,
			       g_ascii_strtoull(bits, NULL, 10) - 1);
	g_string_append_printf(out, "  %%%s.flipped = xor i%s %s, %%%s.sign\n", name, bits, operand, name);
	g_string_append_printf(out, "  %%%s = sub i%s %%%s.flipped, %%%s.sign\n", name, bits, name, name);
}

static gboolean replace_one(const GMatchInfo *match, GString *out, void *count)
{
	g_auto(GStrv) groups = g_match_info_fetch_all(match);
	g_autofree char *name = g_strdup_printf("pl.division%u", (*(u32 *)count)++);
	g_autofree char *left = g_strconcat(name, ".left", NULL), *right = g_strconcat(name, ".right", NULL);
	const char *bits = groups[BITS];

	put_magnitude(out, left, bits, groups[DIVIDEND]);
	put_magnitude(out, right, bits, groups[DIVISOR]);
	g_string_append_printf(out, "  %%%s = u%s i%s %%%s, %%%s\n", name, groups[OPERATION], bits, left, right);
	/* A remainder has the dividend's sign. */
	if (!strcmp(groups[OPERATION], "rem"))
		g_string_append_printf(out, "  %%%s.sign = xor i%s %%%s.sign, 0\n", name, bits, left);
	else
		g_string_append_printf(out, "  %%%s.sign = xor i%s %%%s.sign, %%%s.sign\n", name, bits, left, right);
	g_string_append_printf(out, "  %%%s.flipped = xor i%s %%%s, %%%s.sign\n", name, bits, name, name);
	g_string_append_printf(out, "  %%%s = sub i%s %%%s.flipped, %%%s.sign%s", groups[RESULT], bits, name, name,
			       groups[METADATA] ?: "");
	return false;
}

char *pl_signed_division_replace(GBytes *code)
{
	g_autoptr(GRegex) division = g_regex_new(DIVISION, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
	size_t size;
	const char *text = g_bytes_get_data(code, &size);
	u32 count = 0;

	return g_regex_replace_eval(division, text ?: "", (gssize)size, 0, 0, replace_one, &count, NULL);
}
