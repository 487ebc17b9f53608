#include "spec/scan.h"

bool pl_span_is(struct pl_span span, const char *text)
{
	return strlen(text) == span.length && !memcmp(span.text + span.offset, text, span.length);
}

void pl_scan_blanks(struct pl_scan *scanner)
{
	while (g_ascii_isspace(pl_scan_peek(scanner)))
		scanner->at++;
}

bool pl_scan_accept(struct pl_scan *scanner, const char *token)
{
	size_t length = strlen(token);

	if (strncmp(pl_scan_rest(scanner), token, length) != 0)
		return false;
	scanner->at += length;
	return true;
}

struct pl_span pl_scan_word(struct pl_scan *scanner, const char *also)
{
	u32 start = scanner->at;

	for (char c; (c = pl_scan_peek(scanner)); scanner->at++)
		if (!g_ascii_isalnum(c) && c != '_' && (u8)c < 0x80 && !strchr(also, c))
			break;
	return pl_scan_since(scanner, start);
}

struct pl_span pl_scan_until(struct pl_scan *scanner, const char *stops)
{
	struct pl_span span = { scanner->text, scanner->at, strcspn(pl_scan_rest(scanner), stops) };

	while (span.length && g_ascii_isspace(span.text[span.offset + span.length - 1]))
		span.length--;
	scanner->at += span.length;
	return span;
}

bool pl_parse_unsigned(const char *text, u64 *number)
{
	bool is_hex = !g_ascii_strncasecmp(text, "0x", 2);

	return g_ascii_string_to_unsigned(text + (is_hex ? 2 : 0), is_hex ? 16 : 10, 0, UINT64_MAX, number, NULL);
}

bool pl_scan_number(struct pl_scan *scanner, const char *what, u64 max, u64 *number)
{
	struct pl_span span = pl_scan_word(scanner, "");
	g_autofree char *digits = pl_span_dup(span);

	if (!pl_parse_unsigned(digits, number) || *number > max)
		return pl_fail_span(scanner->error, span, "expected %s: a number from 0 to %" PRIu64, what, max);
	return true;
}

char *pl_scan_quoted(struct pl_scan *scanner)
{
	g_autoptr(GString) text = g_string_new(NULL);
	const char *next = pl_scan_rest(scanner);
	char quote = *next++;

	for (; *next != quote; next++) {
		if (!*next) {
			pl_scan_fail(scanner, "this quote is never closed");
			return NULL;
		}
		if (next[0] == '\\' && (next[1] == quote || next[1] == '\\'))
			next++;
		g_string_append_c(text, *next);
	}
	scanner->at = next + 1 - scanner->text;
	return g_string_free(g_steal_pointer(&text), FALSE);
}

void pl_append_quoted(GString *out, const char *text)
{
	g_string_append_c(out, '"');
	for (; *text; text++) {
		if (pl_is_one_of(*text, "\"\\"))
			g_string_append_c(out, '\\');
		g_string_append_c(out, *text);
	}
	g_string_append_c(out, '"');
}

bool pl_scan_accept_spaced(struct pl_scan *scanner, const char *token)
{
	pl_scan_blanks(scanner);
	if (!pl_scan_accept(scanner, token))
		return false;
	pl_scan_blanks(scanner);
	return true;
}

char *pl_scan_term_value(struct pl_scan *scanner, struct pl_span *span)
{
	u32 start = scanner->at;
	char *value = pl_scan_at_quote(scanner) ? pl_scan_quoted(scanner) : pl_span_dup(pl_scan_until(scanner, ",/"));

	*span = pl_scan_since(scanner, start);
	return value;
}
