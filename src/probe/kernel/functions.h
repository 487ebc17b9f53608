/* The running kernel's functions: their names from kallsyms, their prototypes from BTF, and the rest from DWARF. */
#pragma once

#include "symbols/binary.h"

struct btf;
struct pl_tracefs;

struct pl_kernel_functions {
	struct pl_symbol_table *symbols;
	/* Private. */
	const struct btf *btf;
	struct pl_tracefs *tracefs;
	GHashTable *modules;   /* their BTF by name */
	GHashTable *described; /* struct pl_kernel_function by "MODULE:NAME" */
	GHashTable *traceable;
	struct pl_binary *vmlinux;
	GError *no_vmlinux;
};

/* A BTF_KIND_FUNC. */
struct pl_kernel_function {
	const struct btf *btf;
	u32 id;
};

/* Borrows @btf, which may be NULL, and @tracefs. */
struct pl_kernel_functions *pl_kernel_functions_new(const struct btf *btf, struct pl_tracefs *tracefs, GError **error);
void pl_kernel_functions_free(struct pl_kernel_functions *functions);

/*
 * The functions that a name or a glob stands for, clones included, as const struct pl_symbol pointers. A glob leaves
 * out those that the kernel says cannot be traced. @module may be NULL. Finding none is an error.
 */
GPtrArray *pl_kernel_functions_match(struct pl_kernel_functions *functions, const char *pattern, const char *module,
				     GError **error);
/* Whether the kernel's list of traceable functions can be read, so that a glob's matches are all on it. */
bool pl_kernel_functions_know_traceable(struct pl_kernel_functions *functions);
/* For a clone, that of the function that it was made from. NULL when BTF does not describe it. */
const struct pl_kernel_function *pl_kernel_functions_describe(struct pl_kernel_functions *functions,
							      const struct pl_symbol *symbol);
/* The vmlinux with debug information, where one is installed. */
struct pl_binary *pl_kernel_functions_vmlinux(struct pl_kernel_functions *functions, GError **error);
/* The running function for a symbol of that file; NULL for one that was discarded after boot. */
const struct pl_symbol *pl_kernel_functions_running(struct pl_kernel_functions *functions,
						    const struct pl_symbol *linked);

typedef struct pl_kernel_functions pl_kernel_functions;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_kernel_functions, pl_kernel_functions_free)
