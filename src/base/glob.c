#include "base/glob.h"

/* Patterns up to this long are parsed on the stack, since a search matches one against every symbol of a kernel. */
#define SHORT_PATTERN 64

static const struct byte_class {
	const char *name;
	u16 ascii_type;	    /* GAsciiType */
	const char *others; /* members that GLib's types leave out */
} classes[] = {
	{ "[:alnum:]", G_ASCII_ALNUM, "" },   { "[:alpha:]", G_ASCII_ALPHA, "" }, { "[:blank:]", 0, " \t" },
	{ "[:cntrl:]", G_ASCII_CNTRL, "" },   { "[:digit:]", G_ASCII_DIGIT, "" }, { "[:graph:]", G_ASCII_GRAPH, "" },
	{ "[:lower:]", G_ASCII_LOWER, "" },   { "[:print:]", G_ASCII_PRINT, "" }, { "[:punct:]", G_ASCII_PUNCT, "" },
	{ "[:space:]", G_ASCII_SPACE, "\v" }, { "[:upper:]", G_ASCII_UPPER, "" }, { "[:xdigit:]", G_ASCII_XDIGIT, "" },
};

static void add_byte(struct pl_glob_token *token, u8 byte)
{
	token->bytes[byte / 64] |= UINT64_C(1) << (byte % 64);
}

static void invert(struct pl_glob_token *token)
{
	add_byte(token, 0); /* so that the result lacks NUL */
	for (size_t i = 0; i < G_N_ELEMENTS(token->bytes); i++)
		token->bytes[i] = ~token->bytes[i];
}

static bool is_empty(const struct pl_glob_token *token)
{
	for (size_t i = 0; i < G_N_ELEMENTS(token->bytes); i++)
		if (token->bytes[i])
			return false;
	return true;
}

/* Takes one byte, with the backslash before it if there is one. */
static u8 take_byte(const char **at)
{
	const char *byte = *at;

	if (byte[0] == '\\' && byte[1])
		byte++;
	*at = byte + 1;
	return *byte;
}

/* Takes "[:digit:]" or its like, if one is at *@at. */
static bool take_class(const char **at, struct pl_glob_token *token)
{
	for (const struct byte_class *entry = classes; entry < classes + G_N_ELEMENTS(classes); entry++) {
		if (!g_str_has_prefix(*at, entry->name))
			continue;
		for (int byte = 1; byte <= INT8_MAX; byte++)
			if ((g_ascii_table[byte] & entry->ascii_type) || strchr(entry->others, byte))
				add_byte(token, byte);
		*at += strlen(entry->name);
		return true;
	}
	return false;
}

/* Takes "a" or "a-z". A '-' before the closing bracket stands for itself. */
static void take_range(const char **at, struct pl_glob_token *token)
{
	u8 first = take_byte(at);
	u8 last = first;
	const char *dash = *at;

	if (dash[0] == '-' && dash[1] && dash[1] != ']') {
		*at = dash + 1;
		last = take_byte(at);
	}
	for (unsigned int byte = first; byte <= last; byte++)
		add_byte(token, byte);
}

/* Takes the "[...]" at *@at. If it is never closed, returns false and changes nothing. */
static bool take_set(const char **at, struct pl_glob_token *token)
{
	struct pl_glob_token set = *token;
	const char *next = *at + 1;
	bool is_inverted = *next == '!' || *next == '^';

	if (is_inverted)
		next++;
	/* The first member is taken before looking for the end, so a ']' there stands for itself. */
	do {
		if (!*next)
			return false;
		if (!take_class(&next, &set))
			take_range(&next, &set);
	} while (*next != ']');
	if (is_inverted)
		invert(&set);
	*token = set;
	*at = next + 1;
	return true;
}

/* @glob has room for as many tokens as @pattern has bytes. */
static void parse_into(struct pl_glob *glob, const char *pattern)
{
	*glob = (struct pl_glob){ 0 };
	for (const char *at = pattern; *at;) {
		if (*at == '*') {
			glob->ends_with_star = true;
			at++;
			continue;
		}

		struct pl_glob_token *token = &glob->tokens[glob->count++];

		*token = (struct pl_glob_token){ .follows_star = glob->ends_with_star };
		glob->ends_with_star = false;
		if (*at == '?') {
			invert(token);
			at++;
		} else if (*at != '[') {
			add_byte(token, take_byte(&at));
		} else if (take_set(&at, token)) {
			glob->has_bad_set |= is_empty(token);
		} else {
			glob->has_bad_set = true;
			add_byte(token, take_byte(&at));
		}
	}
}

static size_t size_for(size_t tokens)
{
	return sizeof(struct pl_glob) + tokens * sizeof(struct pl_glob_token);
}

struct pl_glob *pl_glob_parse(const char *pattern)
{
	struct pl_glob *glob = g_malloc(size_for(strlen(pattern)));

	parse_into(glob, pattern);
	return glob;
}

struct pl_glob *pl_glob_literal(const char *text)
{
	struct pl_glob *glob = g_malloc0(size_for(strlen(text)));

	for (; *text; text++)
		add_byte(&glob->tokens[glob->count++], *text);
	return glob;
}

/* On a mismatch only the latest star takes one more byte, which bounds the cost at tokens times bytes. */
bool pl_glob_matches(const struct pl_glob *glob, const char *text, size_t length)
{
	size_t token = 0, at = 0;
	/* The token after the latest star, and the position where it was last tried. */
	size_t star_token = SIZE_MAX, star_at = 0;

	for (;;) {
		if (token == glob->count && (glob->ends_with_star || at == length))
			return true;
		if (at == length)
			return false;
		if (token < glob->count && glob->tokens[token].follows_star) {
			star_token = token;
			star_at = at;
		}
		if (token < glob->count && pl_glob_token_has(&glob->tokens[token], text[at])) {
			token++;
			at++;
		} else if (star_token != SIZE_MAX) {
			token = star_token;
			at = star_at + 1;
		} else {
			return false;
		}
	}
}

bool pl_glob_match_string(const char *pattern, const char *text)
{
	size_t length = strlen(pattern);
	g_autofree struct pl_glob *on_heap = length > SHORT_PATTERN ? g_malloc(size_for(length)) : NULL;
	struct pl_glob *glob = on_heap ?: g_alloca(size_for(length));

	parse_into(glob, pattern);
	return pl_glob_matches(glob, text, strlen(text));
}

bool pl_glob_has_wildcards(const char *pattern)
{
	return strpbrk(pattern, "*?[") != NULL;
}
