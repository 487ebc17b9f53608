/* Which clang to run and with which options, and running it: no shell, and no file on any disk. */
#pragma once

#include "compile/compile.h"
#include "compile/headers.h"

struct pl_clang {
	char *name;	     /* as the user gave it */
	char *path;	     /* NULL when there is no such program */
	char *identity;	     /* changes when the program does; NULL with @path */
	GPtrArray *flags;    /* ours, then the user's */
	bool has_user_flags; /* or search paths in the environment */
};

/* Succeeds without a clang too, since a cached script needs none. */
bool pl_clang_init(struct pl_clang *clang, const struct pl_compile_options *options, GError **error);
void pl_clang_clear(struct pl_clang *clang);

/*
 * Runs clang on @source with the further options in @step, which ends with NULL, and returns its output. Its
 * warnings replace @warnings; its errors become @error.
 */
GBytes *pl_clang_run(const struct pl_clang *clang, struct pl_headers *headers, const char *const *step,
		     const char *source, char **warnings, GError **error);

typedef struct pl_clang pl_clang;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_clang, pl_clang_clear)
