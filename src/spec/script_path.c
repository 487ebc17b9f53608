#include "spec/script_path.h"

#include "base/embedded.h"
#include "spec/scan.h"

static const char *const suffixes[] = { ".c", ".obj", ".o" };

bool pl_script_is_builtin(const char *name)
{
	g_autofree char *file = g_strdup_printf("examples/%s.c", name);

	return pl_embedded_find(file) != NULL;
}

static size_t suffix_length(const char *dot)
{
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
		if (!g_ascii_strncasecmp(dot, suffixes[i], strlen(suffixes[i])))
			return strlen(suffixes[i]);
	return 0;
}

bool pl_has_script_suffix(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot && suffix_length(dot) == strlen(dot);
}

bool pl_script_is_source(const char *name)
{
	return pl_has_script_suffix(name) && g_ascii_tolower(name[strlen(name) - 1]) == 'c';
}

bool pl_script_is_object(const char *name)
{
	return pl_has_script_suffix(name) && !pl_script_is_source(name);
}

static bool is_end(const char *rest, bool in_list)
{
	rest += strspn(rest, " \t");
	return !*rest || (in_list && pl_is_one_of(*rest, ",}"));
}

/* Whether @rest, which follows a '/', is terms rather than more of the path. */
static bool is_terms(const char *rest, bool in_list)
{
	const char *slash = strchr(rest, '/');
	size_t first = strcspn(rest, "=,/");

	if (rest[first] == '=' || (slash && is_end(slash + 1, in_list)))
		return true;

	/* The '=' may follow a comma, as in "no-inherit,n=1", unless that ends a file, as in "a.c,evt=bpf-output". */
	g_autofree char *piece = g_strndup(rest, first);

	return rest[strcspn(rest, "=/")] == '=' && !pl_has_script_suffix(piece);
}

/* In "cycles:x,a.c" the comma ends an event that has a mistake; in "./a,b.c" and "dir/a,b.c" it cannot. */
static bool can_be_one_path(const char *text, size_t length)
{
	const char *comma = memchr(text, ',', length);

	if (!comma || pl_is_one_of(text[0], "./"))
		return true;
	return memchr(text, '/', comma - text) && !memchr(text, '=', comma - text);
}

size_t pl_script_path_length(const char *text, bool in_list)
{
	size_t guess = 0; /* for terms with a mistake in them, so that the error is about the terms */

	for (const char *dot = strchr(text, '.'); dot; dot = strchr(dot + 1, '.')) {
		const char *rest = dot + suffix_length(dot);

		if (rest == dot)
			continue;
		if (in_list && !can_be_one_path(text, rest - text))
			break;
		if (is_end(rest, in_list) || (*rest == '/' && is_terms(rest + 1, in_list)))
			return rest - text;
		if (pl_is_one_of(*rest, "/:"))
			guess = rest - text;
	}
	return guess;
}

bool pl_script_is_text(const char *name)
{
	bool has_terms = g_str_has_suffix(name, "/") && !g_str_has_suffix(name, "*/");
	bool is_path = pl_has_script_suffix(name) || has_terms;

	/* Text ends in a line break, or has a body, or has a statement, or starts with a macro's call. */
	return !is_path && g_regex_match_simple("\\n$|\\)\\s*\\{|\\).*;|^\\s*[A-Z_]+\\s*\\(", name, G_REGEX_RAW, 0);
}

bool pl_script_is_stream(const char *name)
{
	return g_regex_match_simple("^(-|/dev/stdin|/(dev|proc/self)/fd/\\d+)$", name, G_REGEX_RAW, 0);
}

const char *pl_script_title(const char *name)
{
	return pl_script_is_text(name) || pl_script_is_stream(name) ? PL_UNNAMED_SCRIPT : name;
}
