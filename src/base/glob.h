/*
 * The one dialect of globs, for filters, symbols, tracepoints, system calls and event names. It is the shell's, over
 * bytes and without locales: *, ?, [a-z], [!a-z] or [^a-z], classes such as [[:digit:]], and a backslash that makes
 * the next byte literal.
 *
 * A parsed glob is a row of tokens, each of which matches one byte. The matcher here and the generator of a filter's
 * BPF code both walk that form, so they cannot read a pattern differently.
 */
#pragma once

#include "base/types.h"

struct pl_glob_token {
	u64 bytes[4];	   /* the bytes that it matches, one bit each; never NUL */
	bool follows_star; /* any text may come between the previous token and this one */
};

struct pl_glob {
	/* A '[' is never closed, and so stands for itself; or a set is empty, and so nothing matches. */
	bool has_bad_set;
	bool ends_with_star;
	u32 count;
	struct pl_glob_token tokens[];
};

/* Never fails. The caller frees the result with g_free(). */
struct pl_glob *pl_glob_parse(const char *pattern);
/* A glob that matches only @text. The caller frees it with g_free(). */
struct pl_glob *pl_glob_literal(const char *text);

bool pl_glob_matches(const struct pl_glob *glob, const char *text, size_t length);
/* Parses @pattern and matches @text, in one call. */
bool pl_glob_match_string(const char *pattern, const char *text);
bool pl_glob_has_wildcards(const char *pattern);

static inline bool pl_glob_token_has(const struct pl_glob_token *token, u8 byte)
{
	return (token->bytes[byte / 64] >> (byte % 64)) & 1;
}
