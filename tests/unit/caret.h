#pragma once

#include "base/error.h"

/* Asserts that @error is a usage error that shows @text, marks the first @marked in it, and says @words. */
static inline void assert_caret(const GError *error, const char *text, const char *marked, const char *words)
{
	g_assert_error(error, PL_ERROR, PL_ERROR_USAGE);

	long column = g_utf8_pointer_to_offset(text, *marked ? strstr(text, marked) : strchr(text, 0));
	g_autofree char *tildes = g_strnfill(MAX(g_utf8_strlen(marked, -1), 1) - 1, '~');
	g_autofree char *picture = g_strdup_printf("%s\n%*s^%s\n", text, (int)column, "", tildes);

	if (!g_str_has_prefix(error->message, picture) || !strstr(error->message + strlen(picture), words))
		g_test_fail_printf("wanted\n%s... %s ...\nbut got\n%s", picture, words, error->message);
}
