#include "spec/probe_target.h"

/* A C++ name has commas of its own, between brackets. */
static const char *end_of_name(const char *at)
{
	for (int depth = 0; *at != '"' && (*at != ',' || depth); at++)
		depth += (strchr("<([", *at) != NULL) - (strchr(">)]", *at) != NULL);
	return at;
}

GStrv pl_probe_target_split(const char *target)
{
	const char *open =
		g_str_has_suffix(target, "\"") ? g_strrstr_len(target, (gssize)strlen(target) - 1, "\"") : NULL;
	g_autoptr(GStrvBuilder) targets = g_strv_builder_new();

	/* The brackets of C++'s operator>(a, b) do not pair, so its commas cannot be told from a list's. */
	if (!open || g_regex_match_simple("\\boperator\\b", open, G_REGEX_RAW, 0)) {
		g_strv_builder_add(targets, target);
		return g_strv_builder_end(targets);
	}
	for (const char *start = open + 1; *start; start = end_of_name(start) + 1) {
		g_autofree char *name = g_strstrip(g_strndup(start, end_of_name(start) - start));
		g_autofree char *single = g_strdup_printf("%.*s\"%s\"", (int)(open - target), target, name);

		g_strv_builder_add(targets, single);
	}
	return g_strv_builder_end(targets);
}

char *pl_probe_target_plain(const char *target)
{
	g_auto(GStrv) parts = g_strsplit_set(target, "\" ", 0);

	return g_strjoinv("", parts);
}
