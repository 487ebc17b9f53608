#include "filter/glob.h"

static void add_bytes(struct pl_glob_token *token, u8 first, u8 last)
{
	for (unsigned int byte = first; byte <= last; byte++)
		token->bytes[byte / 64] |= UINT64_C(1) << byte % 64;
}

static u8 take_byte(const char **at)
{
	if (**at == '\\' && (*at)[1])
		++*at;
	return *(*at)++;
}

/* *@at is just past the '['. A ']' that comes first stands for itself. */
static bool parse_set(const char **at, struct pl_glob_token *token)
{
	bool is_inverted = **at == '!' || **at == '^';
	u64 any = 0;

	*at += is_inverted;
	do {
		if (!**at)
			return false;

		u8 first = take_byte(at), last = first;

		if (**at == '-' && (*at)[1] && (*at)[1] != ']') {
			++*at;
			last = take_byte(at);
		}
		add_bytes(token, first, last);
	} while (**at != ']');
	++*at;
	token->bytes[0] |= is_inverted;
	for (size_t i = 0; i < G_N_ELEMENTS(token->bytes); i++) {
		token->bytes[i] ^= is_inverted ? UINT64_MAX : 0;
		any |= token->bytes[i];
	}
	return any != 0;
}

static struct pl_glob *glob_new(const char *text)
{
	return g_malloc0(sizeof(struct pl_glob) + strlen(text) * sizeof(struct pl_glob_token));
}

struct pl_glob *pl_glob_parse(const char *pattern)
{
	g_autofree struct pl_glob *glob = glob_new(pattern);

	for (const char *at = pattern; *at;) {
		if (*at == '*') {
			glob->ends_with_star = true;
			at++;
			continue;
		}

		struct pl_glob_token *token = &glob->tokens[glob->count++];

		token->follows_star = glob->ends_with_star;
		glob->ends_with_star = false;
		if (*at == '?') {
			add_bytes(token, 1, UINT8_MAX);
			at++;
		} else if (*at == '[') {
			at++;
			if (!parse_set(&at, token))
				return NULL;
		} else {
			u8 byte = take_byte(&at);

			add_bytes(token, byte, byte);
		}
	}
	return g_steal_pointer(&glob);
}

struct pl_glob *pl_glob_literal(const char *text)
{
	struct pl_glob *glob = glob_new(text);

	for (; *text; text++)
		add_bytes(&glob->tokens[glob->count++], *text, *text);
	return glob;
}

/* Only the last star so far is ever given more text, which keeps the cost to tokens times bytes. */
bool pl_glob_matches(const struct pl_glob *glob, const char *text, size_t length)
{
	size_t token = 0, at = 0, star_token = SIZE_MAX, star_at = 0;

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
