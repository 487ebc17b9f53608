#include "symbols/names.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/glob.h"

static const struct {
	const char *word;
	enum pl_name_kind kind;
} suffixes[] = {
	{ "cold", PL_NAME_PIECE },	 { "part", PL_NAME_PIECE },	    { "isra", PL_NAME_CLONE },
	{ "constprop", PL_NAME_CLONE },	 { "specialized", PL_NAME_CLONE },  { "llvm", PL_NAME_RENAMED },
	{ "lto_priv", PL_NAME_RENAMED }, { "localalias", PL_NAME_RENAMED }, { "__uniq", PL_NAME_RENAMED },
};

static enum pl_name_kind kind_of_suffix(const char *suffix)
{
	size_t length = strcspn(suffix, ".");

	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
		if (strlen(suffixes[i].word) == length && memcmp(suffixes[i].word, suffix, length) == 0)
			return suffixes[i].kind;
	return PL_NAME_PLAIN;
}

enum pl_name_kind pl_name_classify(const char *name, size_t *stem)
{
	enum pl_name_kind strongest = PL_NAME_PLAIN;

	*stem = strlen(name);
	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		enum pl_name_kind kind = kind_of_suffix(dot + 1);

		if (kind != PL_NAME_PLAIN && strongest == PL_NAME_PLAIN)
			*stem = dot - name;
		strongest = MAX(strongest, kind);
	}
	return strongest;
}

static void append_piece(const char *piece, size_t length, void *text)
{
	g_string_append_len(text, piece, (gssize)length);
}

char *pl_demangle(const char *name)
{
	if (!g_str_has_prefix(name, "_Z") && !g_str_has_prefix(name, "_R"))
		return NULL;

	size_t stem;

	pl_name_classify(name, &stem);

	g_autofree char *mangled = g_strndup(name, stem);
	g_autoptr(GString) text = g_string_new(NULL);

	/* Rust goes first: its older names are also valid C++ names. */
	if (!rust_demangle_callback(mangled, DMGL_NO_OPTS, append_piece, text)) {
		g_string_truncate(text, 0);
		if (!cplus_demangle_v3_callback(mangled, DMGL_ANSI, append_piece, text))
			return NULL;
	}
	return g_strconcat(text->str, name + stem, NULL);
}

/* The star in Go's "main.(*T).f" means itself. */
static char *with_receiver_escaped(const char *pattern)
{
	const char *receiver = strstr(pattern, ".(*");

	if (!receiver || receiver[strlen(".(*")] == ')')
		return g_strdup(pattern);
	return g_strdup_printf("%.*s.(\\%s", (int)(receiver - pattern), pattern, receiver + strlen(".("));
}

bool pl_name_is_glob(const char *pattern)
{
	const char *receiver = strstr(pattern, ".(*");

	/* A generic type's brackets mean themselves, and so do those of C++'s "operator[]". */
	if (receiver)
		return strpbrk(pattern, "*?") != receiver + strlen(".(") || strpbrk(receiver + strlen(".(*"), "*?") ||
		       receiver[strlen(".(*")] == ')';
	return pl_glob_has_wildcards(pattern) && !strstr(pattern, "operator");
}

static bool spelling_matches(const char *pattern, const char *name)
{
	size_t stem;

	if (strcmp(pattern, name) == 0)
		return true;
	if (!pl_name_is_glob(pattern))
		return g_str_has_prefix(name, pattern) && pl_name_classify(name, &stem) != PL_NAME_PIECE &&
		       stem == strlen(pattern);
	if (pl_name_classify(name, &stem) == PL_NAME_PIECE)
		return false;

	g_autofree char *plain = name[stem] ? g_strndup(name, stem) : NULL;
	g_autofree char *glob = with_receiver_escaped(pattern);

	return pl_glob_match_string(glob, name) || (plain && pl_glob_match_string(glob, plain));
}

static bool is_name_character(char character)
{
	return g_ascii_isalnum(character) || character == '_';
}

/* Whether a '<' after @before opens a template's arguments, and is no operator. */
static bool opens_arguments(const GString *before)
{
	if (!before->len || g_str_has_suffix(before->str, "operator"))
		return false;
	return is_name_character(before->str[before->len - 1]) || g_str_has_suffix(before->str, "operator()") ||
	       g_str_has_suffix(before->str, "operator[]") || g_str_has_suffix(before->str, " ");
}

/* @at is at a '<'. Returns what follows its partner. */
static const char *skip_arguments(const char *at)
{
	u32 depth = 0;

	do {
		depth += *at == '<';
		depth -= *at == '>' && at[-1] != '-';
		at++;
	} while (*at && depth);
	return at;
}

char *pl_name_without_arguments(const char *name)
{
	GString *plain = g_string_new(NULL);

	while (*name) {
		if (g_str_has_prefix(name, "::<"))
			name = skip_arguments(name + strlen("::"));
		else if (*name == '<' && opens_arguments(plain))
			name = skip_arguments(name);
		else
			g_string_append_c(plain, *name++);
	}
	/* "operator< <int>" has a blank before them. */
	return g_strchomp(g_string_free(plain, false));
}

static char *without_tags(const char *name)
{
	GString *plain = g_string_new(NULL);

	while (*name) {
		if (g_str_has_prefix(name, "[abi:") && strchr(name, ']'))
			name = strchr(name, ']') + 1;
		else if ((g_str_has_prefix(name, "[go.shape.") || g_str_has_prefix(name, "[...]")) && strchr(name, ']'))
			name = strrchr(name, ']') + 1;
		else
			g_string_append_c(plain, *name++);
	}
	return g_string_free(plain, false);
}

/* People leave out ABI tags, and often the arguments of a template or of a generic in Go. */
static bool readable_name_matches(const char *pattern, const char *name)
{
	if (spelling_matches(pattern, name))
		return true;
	if (!strpbrk(name, "[<"))
		return false;

	g_autofree char *untagged = without_tags(name);
	g_autofree char *bare = pl_name_without_arguments(untagged);

	return spelling_matches(pattern, untagged) || spelling_matches(pattern, bare);
}

bool pl_name_matches(const char *pattern, const char *name)
{
	if (readable_name_matches(pattern, name))
		return true;

	g_autofree char *demangled = pl_demangle(name);

	return demangled && readable_name_matches(pattern, demangled);
}
