/*
 * How the library reports: it never prints or exits. A failure is a GError that says what failed, why, and what to do.
 * Anything else that the user should hear goes to the caller's pl_notes.
 */
#pragma once

#include "base/types.h"

#define PL_ERROR (pl_error_quark())

enum pl_error_code {
	PL_ERROR_USAGE,	      /* the command line is wrong: exit status 2 */
	PL_ERROR_SYSTEM,      /* a system call failed */
	PL_ERROR_UNSUPPORTED, /* this kernel or machine cannot do it */
	PL_ERROR_SCRIPT,      /* a script does not compile, load or attach */
	PL_ERROR_DATA,	      /* a file is damaged, or is not what it should be */
	PL_ERROR_CLOSED_PIPE, /* nobody reads the output any more: end quietly */
};

GQuark pl_error_quark(void);

/* These set @error and return false. */
bool pl_fail(GError **error, enum pl_error_code code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Appends ": " and the text of @errnum. */
bool pl_fail_errno(GError **error, int errnum, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* A usage error that shows @text with a caret under the @length bytes at @offset. */
bool pl_fail_at(GError **error, const char *text, size_t offset, size_t length, const char *format, ...)
	G_GNUC_PRINTF(5, 6);

struct pl_notes {
	void (*say)(void *data, const char *text);
	void *data;
	GHashTable *said; /* starts as NULL */
};

/* Says a thing once, however often it is called with the same text. @notes may be NULL. */
void pl_note(struct pl_notes *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Says it in any case, and does not remember it: for what a long run says again and again. */
void pl_say(struct pl_notes *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);
void pl_note_no_effect(struct pl_notes *notes, const char *option, const char *reason);
void pl_notes_clear(struct pl_notes *notes);
