#include "base/error.h"

#include <errno.h>

/* How much of a long text is shown on each side of a caret. */
#define CARET_CONTEXT 60

GQuark pl_error_quark(void)
{
	return g_quark_from_static_string("probelet");
}

#define FORMATTED(format)                                              \
	({                                                             \
		va_list arguments;                                     \
		va_start(arguments, format);                           \
		char *formatted = g_strdup_vprintf(format, arguments); \
		va_end(arguments);                                     \
		formatted;                                             \
	})

bool pl_fail(GError **error, enum pl_error_code code, const char *format, ...)
{
	g_autofree char *message = FORMATTED(format);

	g_set_error_literal(error, PL_ERROR, code, message);
	return false;
}

bool pl_fail_errno(GError **error, int errnum, const char *format, ...)
{
	g_autofree char *message = FORMATTED(format);

	return pl_fail(error, errnum == EPIPE ? PL_ERROR_CLOSED_PIPE : PL_ERROR_SYSTEM, "%s: %s", message,
		       g_strerror(errnum));
}

static int columns(const char *text, size_t length)
{
	g_autofree char *valid = g_utf8_make_valid(text, length);

	return g_utf8_strlen(valid, -1);
}

bool pl_fail_at(GError **error, const char *text, size_t offset, size_t length, const char *format, ...)
{
	g_autofree char *message = FORMATTED(format);
	size_t size = strlen(text);
	size_t at = MIN(offset, size);
	size_t start = at > CARET_CONTEXT ? at - CARET_CONTEXT : 0;
	size_t end = MIN(size, at + CARET_CONTEXT);
	const char *lead = start ? "..." : "";
	int marked = columns(text + at, MIN(length, end - at));
	g_autofree char *tildes = g_strnfill(MAX(marked, 1) - 1, '~');
	/* A tab or a line break would move the text away from the caret. */
	g_autofree char *shown = g_strdelimit(g_strndup(text + start, end - start), "\t\r\n", ' ');

	return pl_fail(error, PL_ERROR_USAGE, "%s%s%s\n%*s^%s\n%s", lead, shown, end < size ? "..." : "",
		       (int)strlen(lead) + columns(text + start, at - start), "", tildes, message);
}

void pl_note(struct pl_notes *notes, const char *format, ...)
{
	if (!notes || !notes->say)
		return;
	if (!notes->said)
		notes->said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	char *text = FORMATTED(format);

	if (g_hash_table_add(notes->said, text))
		notes->say(notes->data, text);
}

void pl_say(struct pl_notes *notes, const char *format, ...)
{
	g_autofree char *text = FORMATTED(format);

	if (notes && notes->say)
		notes->say(notes->data, text);
}

void pl_note_no_effect(struct pl_notes *notes, const char *option, const char *reason)
{
	pl_note(notes, "%s has no effect here: %s", option, reason);
}

void pl_notes_clear(struct pl_notes *notes)
{
	g_clear_pointer(&notes->said, g_hash_table_unref);
}
