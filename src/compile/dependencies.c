#include "compile/dependencies.h"

#include "compile/headers.h"

struct scanner {
	struct pl_dependencies *dependencies;
	char *file;
	const char *previous[3]; /* tokens, the latest first */
	int braces;		 /* open ones */
	bool in_enum;
	int parentheses; /* open ones, inside that enum */
};

static bool in_users_file(const struct scanner *scanner)
{
	return scanner->file && !g_str_has_prefix(scanner->file, PL_HEADER_DIRECTORY "/");
}

/* These define names, such as wchar_t, that the kernel defines otherwise. */
static bool in_standard_header(const struct scanner *scanner)
{
	return scanner->file && (g_str_has_suffix(scanner->file, "/include/stddef.h") ||
				 g_str_has_suffix(scanner->file, "/include/stdint.h"));
}

/* # LINE "FILE" FLAGS */
static void take_line_marker(struct scanner *scanner, const char *line)
{
	struct pl_dependencies *dependencies = scanner->dependencies;
	const char *open = strchr(line, '"'), *close = strrchr(line, '"');

	if (open == close)
		return;

	g_autofree char *escaped = g_strndup(open + 1, close - open - 1);

	g_free(scanner->file);
	scanner->file = g_strcompress(escaped);
	if (!g_str_has_prefix(close, "\" 1") || *scanner->file == '<')
		return;
	g_hash_table_add(dependencies->files, g_strdup(scanner->file));
	dependencies->has_uapi_types |= g_str_has_suffix(scanner->file, "/linux/types.h");
	if (!dependencies->vmlinux &&
	    (g_str_has_suffix(scanner->file, "/vmlinux.h") || !strcmp(scanner->file, "vmlinux.h")))
		dependencies->vmlinux = g_strdup(scanner->file);
}

static void take_include(struct scanner *scanner, const char *line)
{
	const char *open = strpbrk(line, "\"<");

	if (!open || !in_users_file(scanner))
		return;

	char *name = g_strndup(open + 1, strcspn(open + 1, "\">"));
	g_autofree char *directory = g_path_get_dirname(scanner->file);

	if (*open == '"')
		g_hash_table_add(scanner->dependencies->files, g_build_filename(directory, name, NULL));
	g_hash_table_add(scanner->dependencies->headers, name);
}

static bool is_word(char character)
{
	return g_ascii_isalnum(character) || character == '_' || character == '$';
}

static bool follows(const struct scanner *scanner, int distance, const char *token)
{
	return !strcmp(scanner->previous[distance], token);
}

static bool follows_tag_keyword(const struct scanner *scanner, int distance)
{
	return follows(scanner, distance, "struct") || follows(scanner, distance, "union") ||
	       follows(scanner, distance, "enum");
}

static void remember(GHashTable *set, const char *name)
{
	if (!g_hash_table_contains(set, name))
		g_hash_table_add(set, g_strdup(name));
}

static void take_name(struct scanner *scanner, const char *name)
{
	struct pl_dependencies *dependencies = scanner->dependencies;

	if (follows_tag_keyword(scanner, 0))
		remember(dependencies->tags, name);
	else if (follows(scanner, 0, ".") || follows(scanner, 0, "->"))
		remember(dependencies->members, name);
	else if (scanner->in_enum && !scanner->parentheses && (follows(scanner, 0, "{") || follows(scanner, 0, ",")))
		remember(dependencies->defined, name);
	else
		remember(dependencies->words, name);
	if (!scanner->braces)
		remember(dependencies->outer, name);
}

static void take_token(struct scanner *scanner, const char *token)
{
	struct pl_dependencies *dependencies = scanner->dependencies;

	if (in_users_file(scanner))
		g_ptr_array_add(dependencies->tokens, (char *)token);
	if (is_word(*token) && !g_ascii_isdigit(*token)) {
		take_name(scanner, token);
	} else if (*token == '{') {
		if (follows_tag_keyword(scanner, 1))
			remember(dependencies->defined, scanner->previous[0]);
		scanner->in_enum = follows(scanner, 0, "enum") || follows(scanner, 1, "enum");
		scanner->parentheses = 0;
	} else if (*token == '}') {
		scanner->in_enum = false;
	} else if (*token == '"' && follows(scanner, 0, "(")) {
		dependencies->has_sections |= follows(scanner, 1, "section") || follows(scanner, 1, "__section__");
	} else if (*token == ')' && follows(scanner, 1, "*") && follows(scanner, 2, "(") && in_users_file(scanner)) {
		dependencies->declares_helpers |= g_str_has_prefix(scanner->previous[0], "bpf_");
	}
	scanner->braces += (*token == '{') - (*token == '}');
	scanner->parentheses += (*token == '(') - (*token == ')');
	memmove(scanner->previous + 1, scanner->previous, 2 * sizeof(*scanner->previous));
	scanner->previous[0] = token;
}

static const char *end_of_token(const char *start)
{
	const char *end = start + 1;

	if (is_word(*start)) {
		while (is_word(*end))
			end++;
	} else if (*start == '"' || *start == '\'') {
		while (*end && *end != *start)
			end += *end == '\\' && end[1] ? 2 : 1;
		end += *end != 0;
	} else if (*start == '-' && *end == '>') {
		end++;
	}
	return end;
}

static void take_line(struct scanner *scanner, const char *line)
{
	if (g_str_has_prefix(line, "# ")) {
		take_line_marker(scanner, line);
	} else if (g_str_has_prefix(line, "#include")) {
		take_include(scanner, line);
	} else if (*line != '#' && !in_standard_header(scanner)) {
		while (*(line += strspn(line, " \t\r"))) {
			const char *end = end_of_token(line);

			take_token(scanner, g_string_chunk_insert_len(scanner->dependencies->texts, line, end - line));
			line = end;
		}
	}
}

struct pl_dependencies *pl_dependencies_new(GBytes *preprocessed)
{
	struct pl_dependencies *dependencies = g_new0(struct pl_dependencies, 1);
	GHashTable **sets[] = { &dependencies->files,	&dependencies->headers, &dependencies->tags,
				&dependencies->members, &dependencies->words,	&dependencies->defined,
				&dependencies->outer };

	for (size_t i = 0; i < G_N_ELEMENTS(sets); i++)
		*sets[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	size_t size;
	const char *data = g_bytes_get_data(preprocessed, &size);
	g_autofree char *text = g_strndup(size ? data : "", size);
	struct scanner scanner = { .dependencies = dependencies, .previous = { "", "", "" } };

	dependencies->texts = g_string_chunk_new(1 << 16);
	dependencies->tokens = g_ptr_array_new();
	for (char *rest = text; rest;)
		take_line(&scanner, strsep(&rest, "\n"));
	g_free(scanner.file);
	return dependencies;
}

void pl_dependencies_free(struct pl_dependencies *dependencies)
{
	GHashTable *sets[] = { dependencies->files, dependencies->headers, dependencies->tags, dependencies->members,
			       dependencies->words, dependencies->defined, dependencies->outer };

	for (size_t i = 0; i < G_N_ELEMENTS(sets); i++)
		g_hash_table_unref(sets[i]);
	g_ptr_array_unref(dependencies->tokens);
	g_string_chunk_free(dependencies->texts);
	g_free(dependencies->vmlinux);
	g_free(dependencies);
}

bool pl_dependencies_lack_tag(const struct pl_dependencies *dependencies, const char *tag)
{
	return g_hash_table_contains(dependencies->tags, tag) && !g_hash_table_contains(dependencies->defined, tag);
}

const char *pl_dependencies_token(const struct pl_dependencies *dependencies, guint index)
{
	return index < dependencies->tokens->len ? dependencies->tokens->pdata[index] : "";
}
