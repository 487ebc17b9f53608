/* What compilers do to a function's name: mangling, and the suffixes of clones and of split-off pieces. */
#pragma once

#include "base/types.h"

enum pl_name_kind {
	PL_NAME_PLAIN,
	PL_NAME_RENAMED, /* ".llvm.123", ".lto_priv.0": the same function, made unique */
	PL_NAME_CLONE,	 /* ".isra.0", ".constprop.1": called instead of the function, perhaps with other arguments */
	PL_NAME_PIECE,	 /* ".cold", ".part.0": a part of the function's body */
};

/* Sets *@stem to the length of @name without the compiler's suffixes. */
enum pl_name_kind pl_name_classify(const char *name, size_t *stem);
/* A C++ or Rust name without its parameters and hash, or NULL when @name is not mangled. The caller frees it. */
char *pl_demangle(const char *name);
/* "Box::get" for "Box<int>::get<long>". The caller frees it. */
char *pl_name_without_arguments(const char *name);

bool pl_name_is_glob(const char *pattern);
/* Whether @pattern, a name or a shell glob, stands for the function @name: see pl_symbol_table_match(). */
bool pl_name_matches(const char *pattern, const char *name);
