/*
 * Turns what the user named into a BPF object. A script is compiled with clang against the headers that the binary
 * carries, and the result is cached: running an unchanged script again starts no process.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct pl_tracefs;

struct pl_compile_options {
	const char *clang;	  /* NULL for the one that ~/.perfconfig names, else the one in PATH */
	GPtrArray *clang_options; /* const char *, each split into words as a shell would; may be NULL */
	/* Asked only when a script uses TRACEPOINT(). With NULL, the compiler opens its own. */
	struct pl_tracefs *tracefs;
	struct pl_notes *notes; /* gets clang's warnings */
	pid_t pid;		/* if not 0, a user probe's file is found as this process would */
};

/*
 * Returns the ELF object for @path: a ".c" file is compiled, a ".o" or ".obj" file is read, and a bare name such as
 * "opens" is a built-in script, which is compiled already. @path may also be a stream, or the text itself. The files
 * that the binary carries are named as in compile/headers.h, both in @path and in line information.
 */
GBytes *pl_script_compile(const char *path, const struct pl_compile_options *options, GError **error);
