/* What a script needs from the compiler, read from the output of "clang -E -dI". */
#pragma once

#include "base/types.h"

/* The tables are sets of strings. */
struct pl_dependencies {
	GHashTable *files;   /* those that were read, and for each #include "name" the one beside the includer */
	GHashTable *headers; /* the names in all #include lines of users' files */

	GHashTable *tags;    /* names that follow struct, union or enum */
	GHashTable *members; /* names that follow . or -> */
	GHashTable *words;   /* all other names */
	GHashTable *defined; /* tags and enumerators that the script or its headers define */
	GHashTable *outer;   /* words outside all braces, such as the names of the functions that are declared */

	GPtrArray *tokens; /* const char *: all those of users' files, in order */
	GStringChunk *texts;

	char *vmlinux;	       /* the path of the vmlinux.h that it includes, or NULL */
	bool has_uapi_types;   /* it includes user space's definitions of the kernel's types */
	bool has_sections;     /* it has its own definition of SEC(), or a header's */
	bool declares_helpers; /* it has pointers such as (*bpf_ktime_get_ns) of its own */
};

struct pl_dependencies *pl_dependencies_new(GBytes *preprocessed);
void pl_dependencies_free(struct pl_dependencies *dependencies);

/* "" outside the tokens, also when @index has wrapped below 0. */
const char *pl_dependencies_token(const struct pl_dependencies *dependencies, guint index);
/* Whether the script uses this tag without defining it. */
bool pl_dependencies_lack_tag(const struct pl_dependencies *dependencies, const char *tag);

typedef struct pl_dependencies pl_dependencies;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_dependencies, pl_dependencies_free)
