#include "compile/optional_names.h"

#include "base/embedded.h"
#include "include/probelet/abi.h"

#define HEADER "probelet/names.h"
#define DEFINE "\n#define "
/* This macro gives a body's parameter the name args. */
#define ARGS_MACRO "pl_args"

enum shape {
	SHAPE_CALL = 1,
	SHAPE_WORD, /* a type or an attribute */
	SHAPE_ARGS,
};

enum meaning {
	MEANS_NOTHING,
	MEANS_OURS,
	MEANS_OWN,
};

/* One place where a name stands. */
struct mention {
	const char *before_previous, *previous, *next;
	bool in_function, in_struct;
};

/* The shape of each macro of the header, by name. */
static GHashTable *read_header(void)
{
	GHashTable *shapes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (const char *at = pl_embedded_find("include/" HEADER)->data; (at = strstr(at, DEFINE));) {
		at += strlen(DEFINE);

		size_t length = strcspn(at, "( ");

		g_hash_table_insert(shapes, g_strndup(at, length),
				    GINT_TO_POINTER(at[length] == '(' ? SHAPE_CALL : SHAPE_WORD));
	}
	g_hash_table_insert(shapes, g_strdup(ARGS_MACRO), GINT_TO_POINTER(SHAPE_ARGS));
	return shapes;
}

static bool is(const char *token, const char *text)
{
	return !strcmp(token, text);
}

static bool is_word(const char *token)
{
	return g_ascii_isalpha(*token) || *token == '_';
}

static bool is_tag_keyword(const char *token)
{
	return is(token, "struct") || is(token, "union") || is(token, "enum");
}

/* Whether a name after @token is being declared. */
static bool may_end_type(const char *token)
{
	static const char *const others[] = { "return", "else",	   "do",       "sizeof",   "const", "volatile",
					      "static", "typedef", "ANY_TASK", "OPTIONAL", NULL };

	return is_word(token) && !g_strv_contains(others, token);
}

static bool is_member_access(const struct mention *mention)
{
	return is(mention->previous, ".") || is(mention->previous, "->");
}

static enum meaning meaning_of_call(const struct mention *mention)
{
	/* A macro with parameters leaves a member or a tag of its name alone. */
	if (!is(mention->next, "("))
		return is_member_access(mention) || mention->in_struct || is_tag_keyword(mention->previous)
			       ? MEANS_NOTHING
			       : MEANS_OWN;
	if (is_member_access(mention) || may_end_type(mention->previous))
		return MEANS_OWN;
	return is(mention->previous, "*") && !mention->in_function ? MEANS_OWN : MEANS_OURS;
}

static enum meaning meaning_of_word(const struct mention *mention)
{
	if (is_tag_keyword(mention->previous) || is_member_access(mention))
		return MEANS_OWN;
	if (is_word(mention->next))
		return MEANS_OURS;
	if (may_end_type(mention->previous) || strchr(";=[(", *mention->next))
		return MEANS_OWN;
	return is(mention->next, ")") || is(mention->next, "*") ? MEANS_OURS : MEANS_NOTHING;
}

static enum meaning meaning_of_args(const struct mention *mention)
{
	bool is_of_tracepoint = g_str_has_prefix(mention->before_previous, PL_TRACEPOINT_STRUCT_PREFIX);

	if (is_member_access(mention) || is_of_tracepoint)
		return MEANS_NOTHING;
	/* A dot is a mistake that clang explains well, once it knows the name. */
	if (is(mention->next, "->") || is(mention->next, "."))
		return MEANS_OURS;
	return mention->in_struct || is_tag_keyword(mention->previous) ? MEANS_NOTHING : MEANS_OWN;
}

static enum meaning meaning_of(enum shape shape, const struct mention *mention)
{
	if (shape == SHAPE_ARGS)
		return meaning_of_args(mention);
	return shape == SHAPE_CALL ? meaning_of_call(mention) : meaning_of_word(mention);
}

/* Fills @meanings with the strongest one that each name has anywhere. */
static void survey(const struct pl_dependencies *dependencies, GHashTable *shapes, GHashTable *meanings)
{
	/* A letter for each open brace: 's' for that of a struct, and 'b' for any other. */
	g_autoptr(GString) braces = g_string_new(NULL);

	for (guint i = 0; i < dependencies->tokens->len; i++) {
		const char *token = dependencies->tokens->pdata[i];
		const struct mention mention = {
			.before_previous = pl_dependencies_token(dependencies, i - 2),
			.previous = pl_dependencies_token(dependencies, i - 1),
			.next = pl_dependencies_token(dependencies, i + 1),
			.in_function = braces->len > 0,
			.in_struct = g_str_has_suffix(braces->str, "s"),
		};

		if (is(token, "{"))
			g_string_append_c(braces,
					  is_tag_keyword(mention.previous) || is_tag_keyword(mention.before_previous)
						  ? 's'
						  : 'b');
		else if (is(token, "}") && braces->len)
			g_string_truncate(braces, braces->len - 1);
		if (is(token, ARGS_MACRO))
			continue;

		const char *name = is(token, "args") ? ARGS_MACRO : token;
		enum shape shape = GPOINTER_TO_INT(g_hash_table_lookup(shapes, name));
		enum meaning meaning = shape ? meaning_of(shape, &mention) : MEANS_NOTHING;

		if (shape == SHAPE_WORD && g_hash_table_contains(dependencies->defined, name))
			meaning = MEANS_OWN;
		if (meaning > (enum meaning)GPOINTER_TO_INT(g_hash_table_lookup(meanings, name)))
			g_hash_table_insert(meanings, (char *)name, GINT_TO_POINTER(meaning));
	}
}

bool pl_optional_names_find(GHashTable *names, const struct pl_dependencies *dependencies)
{
	g_autoptr(GHashTable) shapes = read_header();
	g_autoptr(GHashTable) meanings = g_hash_table_new(g_str_hash, g_str_equal);
	GHashTableIter each;
	void *name, *meaning;
	bool changed = false;

	survey(dependencies, shapes, meanings);
	for (g_hash_table_iter_init(&each, meanings); g_hash_table_iter_next(&each, &name, &meaning);)
		if (GPOINTER_TO_INT(meaning) == MEANS_OURS && g_hash_table_add(names, g_strdup(name)))
			changed |= !is(name, ARGS_MACRO);
	return changed;
}

void pl_optional_names_define(GHashTable *names, GString *prelude)
{
	g_autoptr(GHashTable) shapes = read_header();
	GHashTableIter each;
	char *name;

	/* With push and pop, a definition from --clang-opt survives. */
	for (g_hash_table_iter_init(&each, shapes); g_hash_table_iter_next(&each, (void **)&name, NULL);)
		if (!g_hash_table_contains(names, name))
			g_string_append_printf(prelude, "#pragma push_macro(\"%s\")\n", name);
	g_string_append(prelude, "#include <" HEADER ">\n");
	for (g_hash_table_iter_init(&each, shapes); g_hash_table_iter_next(&each, (void **)&name, NULL);)
		if (!g_hash_table_contains(names, name))
			g_string_append_printf(prelude, "#pragma pop_macro(\"%s\")\n", name);
}

bool pl_optional_names_have_args(GHashTable *names)
{
	return g_hash_table_contains(names, ARGS_MACRO);
}
