/*
 * Shell patterns over bytes, in a form that both the evaluator and the code generator walk, so that the two cannot
 * read a pattern differently. No locale has a say.
 */
#pragma once

#include "base/types.h"

/* One byte out of a set, which is never empty and never holds NUL. */
struct pl_glob_token {
	u64 bytes[4];
	bool follows_star;
};

struct pl_glob {
	bool ends_with_star;
	u32 count;
	struct pl_glob_token tokens[];
};

/* Knows *, ?, [a-z], [!a-z] and the backslash. NULL when a bracket is never closed, or matches nothing. */
struct pl_glob *pl_glob_parse(const char *pattern);
/* Matches just @text. Either is freed with g_free(). */
struct pl_glob *pl_glob_literal(const char *text);

bool pl_glob_matches(const struct pl_glob *glob, const char *text, size_t length);

static inline bool pl_glob_token_has(const struct pl_glob_token *token, u8 byte)
{
	return token->bytes[byte / 64] >> byte % 64 & 1;
}
