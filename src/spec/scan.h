/* The cursor that this directory's parsers share. Whatever takes text moves past it; whatever fails sets the error. */
#pragma once

#include "spec/span.h"

struct pl_scan {
	const char *text;
	u32 at;
	GError **error;
};

/* A usage error with a caret at the cursor. */
#define pl_scan_fail(scanner, ...) pl_fail_at((scanner)->error, (scanner)->text, (scanner)->at, 1, __VA_ARGS__)

static inline const char *pl_scan_rest(const struct pl_scan *scanner)
{
	return scanner->text + scanner->at;
}

static inline char pl_scan_peek(const struct pl_scan *scanner)
{
	return scanner->text[scanner->at];
}

static inline struct pl_span pl_scan_since(const struct pl_scan *scanner, u32 start)
{
	return (struct pl_span){ scanner->text, start, scanner->at - start };
}

static inline char *pl_span_dup(struct pl_span span)
{
	return g_strndup(span.text + span.offset, span.length);
}

/* Whether @c is in @set. A NUL never is. */
static inline bool pl_is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

bool pl_span_is(struct pl_span span, const char *text);

void pl_scan_blanks(struct pl_scan *scanner);
bool pl_scan_accept(struct pl_scan *scanner, const char *token);
/* The same, with the blanks around it. */
bool pl_scan_accept_spaced(struct pl_scan *scanner, const char *token);
/* Letters, digits, '_', bytes outside ASCII, and the characters in @also. It may be empty. */
struct pl_span pl_scan_word(struct pl_scan *scanner, const char *also);
/* Everything up to one of @stops or the end, without the blanks that it ends in. */
struct pl_span pl_scan_until(struct pl_scan *scanner, const char *stops);
/* Decimal or 0x hexadecimal, at most @max. @what names it in an error. */
bool pl_scan_number(struct pl_scan *scanner, const char *what, u64 max, u64 *number);

static inline bool pl_scan_at_quote(const struct pl_scan *scanner)
{
	return pl_is_one_of(pl_scan_peek(scanner), "'\"");
}

/* What is inside the quotes at the cursor. A backslash escapes the quote or a backslash, and is otherwise kept. */
char *pl_scan_quoted(struct pl_scan *scanner);
/* A term's value: what is in quotes, or else everything up to a ',' or a '/'. */
char *pl_scan_term_value(struct pl_scan *scanner, struct pl_span *span);
void pl_append_quoted(GString *out, const char *text);

/* Whether all of @text is a decimal or 0x hexadecimal number that fits. */
bool pl_parse_unsigned(const char *text, u64 *number);
