#include "base/escape.h"

enum style {
	BARE,
	QUOTED,
	LINES
};

/* Whether none of its eight bytes is a control, a quote, a backslash or above 126. */
static inline bool is_plain_word(u64 word)
{
	const u64 ones = UINT64_MAX / 255;
	/* Each term sets a byte's top bit if that byte is of its kind. A carry comes only from such a byte. */
	u64 below = word - ' ' * ones;
	u64 above = word | (word + ones);
	u64 quote = (word ^ '"' * ones) - ones;
	u64 backslash = (word ^ '\\' * ones) - ones;

	return !((below | above | quote | backslash) & 0x80 * ones);
}

/* Copies the bytes that no style escapes, and returns where they end. */
static const u8 *put_plain(struct pl_buffer *out, const u8 *at, const u8 *end)
{
	char *start = pl_buffer_reserve(out, end - at);
	char *to = start;

	for (u64 word; end - at >= (ptrdiff_t)sizeof(word); at += sizeof(word), to += sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		if (!is_plain_word(word))
			break;
		memcpy(to, &word, sizeof(word));
	}
	while (at < end && *at >= ' ' && *at < 0x7f && *at != '\\' && *at != '"')
		*to++ = (char)*at++;
	out->length += to - start;
	return at;
}

/* The length of the valid character at @at, or 0. */
static size_t decode(const u8 *at, const u8 *end, gunichar *c)
{
	*c = *at < 0x80 ? *at : g_utf8_get_char_validated((const char *)at, end - at);
	return *c <= 0x10ffff ? (size_t)g_utf8_skip[*at] : 0;
}

/* Controls, line separators, and the marks that change the direction of text. */
static bool drives_terminal(gunichar c)
{
	return c < ' ' || (c >= 0x7f && c <= 0x9f) || c == 0x61c || c == 0x200e || c == 0x200f ||
	       (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static const char *short_escape(u8 byte)
{
	static const char *const escapes[] = {
		['\t'] = "\\t", ['\n'] = "\\n", ['\r'] = "\\r", ['"'] = "\\\"", ['\\'] = "\\\\",
	};

	return byte < G_N_ELEMENTS(escapes) ? escapes[byte] : NULL;
}

static void put_for_terminal(struct pl_buffer *out, const u8 *at, size_t length, enum style style)
{
	const u8 *end = length ? at + length : at;

	while ((at = put_plain(out, at, end)) < end) {
		gunichar c;
		size_t size = decode(at, end, &c);

		if ((c == '"' && style != QUOTED) || ((c == '\n' || c == '\t') && style == LINES)) {
			pl_put_char(out, (char)*at++);
		} else if (short_escape(*at)) {
			pl_put_text(out, short_escape(*at++));
		} else if (size && !drives_terminal(c)) {
			pl_put(out, at, size);
			at += size;
		} else {
			pl_put_text(out, "\\x");
			pl_put_hex(out, *at++, 2);
		}
	}
}

void pl_put_escaped(struct pl_buffer *out, const void *text, size_t length)
{
	put_for_terminal(out, text, length, BARE);
}

void pl_put_quoted(struct pl_buffer *out, const void *text, size_t length)
{
	pl_put_char(out, '"');
	put_for_terminal(out, text, length, QUOTED);
	pl_put_char(out, '"');
}

void pl_put_lines(struct pl_buffer *out, const void *text, size_t length)
{
	put_for_terminal(out, text, length, LINES);
}

char *pl_escaped(const char *text)
{
	struct pl_buffer out = {};

	pl_put_escaped(&out, text, strlen(text));
	pl_put_char(&out, '\0');
	return out.data;
}

static bool looks_like_byte(const u8 *at, const u8 *end)
{
	return end - at >= 4 && at[0] == '\\' && at[1] == 'x' && g_ascii_isxdigit(at[2]) && g_ascii_isxdigit(at[3]);
}

void pl_put_recoverable(struct pl_buffer *out, const void *text, size_t length)
{
	const u8 *at = text;
	const u8 *end = length ? at + length : at;

	while ((at = put_plain(out, at, end)) < end) {
		gunichar c;
		size_t size = decode(at, end, &c);

		if (size && !drives_terminal(c) && !looks_like_byte(at, end)) {
			pl_put(out, at, size);
			at += size;
		} else {
			pl_put_text(out, "\\x");
			pl_put_hex(out, *at++, 2);
		}
	}
}

void pl_put_json_string(struct pl_buffer *out, const void *text, size_t length)
{
	const u8 *at = text;
	const u8 *end = length ? at + length : at;

	pl_put_char(out, '"');
	while ((at = put_plain(out, at, end)) < end) {
		gunichar c;
		size_t size = decode(at, end, &c);

		if (!size || looks_like_byte(at, end)) {
			pl_put_text(out, "\\\\x");
			pl_put_hex(out, *at, 2);
		} else if (short_escape(*at)) {
			pl_put_text(out, short_escape(*at));
		} else if (drives_terminal(c)) {
			pl_put_text(out, "\\u");
			pl_put_hex(out, c, 4);
		} else {
			pl_put(out, at, size);
		}
		at += size ?: 1;
	}
	pl_put_char(out, '"');
}

char *pl_join_with_and(const GPtrArray *words)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < words->len; i++) {
		if (i)
			g_string_append(text, i + 1 == words->len ? " and " : ", ");
		g_string_append(text, words->pdata[i]);
	}
	return g_string_free(text, false);
}
