/* One compilation: clang's preprocessor shows what the script needs, that is generated, and clang compiles it. */
#pragma once

#include "compile/clang.h"
#include "spec/script_path.h"

/* What an object depends on, besides its source, the flags and the embedded headers. */
enum pl_input_kind {
	PL_INPUT_FILE, /* also one that is absent, and that would have been included */
	PL_INPUT_TRACEPOINT,
	PL_INPUT_KERNEL_TYPES,
	PL_INPUT_TRACEPOINTS, /* a probe's target */
	PL_INPUT_PROGRAM,     /* a user probe's file, as the script names it */
};

/* What the source of a script that is in no file starts with, so that messages do not give it a path. */
#define PL_TEXT_START "#line 1 \"" PL_UNNAMED_SCRIPT "\"\n"

struct pl_compilation {
	const char *path; /* of the source, for clang */
	const char *source;
	const struct pl_clang *clang;
	struct pl_tracefs *tracefs;
	pid_t pid; /* as in the options */
};

/* The clang that made it; its inputs, each a kind, a name and a state; clang's warnings; the object. */
#define PL_COMPILED_TYPE "(aya(uayay)ayay)"

GVariant *pl_compilation_run(const struct pl_compilation *build, GError **error);
/* Whether pl_compilation_run() would make the same again. Without a clang, the one that made it is as good as any. */
bool pl_compilation_is_current(const struct pl_compilation *build, GVariant *built);
GBytes *pl_compiled_object(GVariant *built, struct pl_notes *notes);
