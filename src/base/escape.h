/* Writes untrusted bytes so that they stay text, in a terminal or in JSON, and so that they can be recovered. */
#pragma once

#include "base/buffer.h"

/*
 * For a terminal: valid, harmless UTF-8 as it is; \\, \n, \r and \t; \xNN for each byte of anything else, which
 * includes control characters and those that reorder text.
 */
void pl_put_escaped(struct pl_buffer *out, const void *text, size_t length);
/* The same between double quotes, with \" too. */
void pl_put_quoted(struct pl_buffer *out, const void *text, size_t length);
/* The same for running text, where newlines and tabs stay as they are. */
void pl_put_lines(struct pl_buffer *out, const void *text, size_t length);
/* pl_put_escaped() for a message. The caller frees it. */
char *pl_escaped(const char *text);

/* For a format that has its own quoting: like pl_put_escaped(), but with \xNN as the only escape. */
void pl_put_recoverable(struct pl_buffer *out, const void *text, size_t length);

/*
 * A JSON string, with its quotes, that the strictest parser takes. Valid UTF-8 is itself. Any other byte becomes the
 * four characters \xNN, and so does a backslash that could be mistaken for the start of those.
 */
void pl_put_json_string(struct pl_buffer *out, const void *text, size_t length);

static inline void pl_put_json_text(struct pl_buffer *out, const char *text)
{
	pl_put_json_string(out, text, strlen(text));
}

/* "a, b and c", for a message. The caller frees it. */
char *pl_join_with_and(const GPtrArray *words);
