/* A symbol table: named address ranges, found by address or walked in address order. */
#pragma once

#include "base/types.h"

struct pl_symbol {
	u64 address;
	u64 size;
	const char *name;   /* as the file spells it, without a version */
	const char *module; /* the kernel module that holds it, or NULL */
	bool is_function;
	bool is_indirect; /* an IFUNC: the code at @address only picks the real function */
	u8 binding;	  /* STB_GLOBAL, STB_WEAK or STB_LOCAL: decides which alias is shown */
	bool has_guessed_size;
	/* Private. */
	u64 reach;
	const char *readable;
};

struct pl_symbol_table;

struct pl_symbol_table *pl_symbol_table_new(void);
void pl_symbol_table_free(struct pl_symbol_table *table);
/* Copies @symbol and its strings. A size of 0 means "up to the next symbol, but not past @limit". */
void pl_symbol_table_add(struct pl_symbol_table *table, const struct pl_symbol *symbol, u64 limit);
/* Call once, after the last add and before any of the functions below. */
void pl_symbol_table_seal(struct pl_symbol_table *table);

/* Every symbol, aliases included, in address order. */
const struct pl_symbol *pl_symbol_table_all(const struct pl_symbol_table *table, size_t *count);
/* The symbol that covers @address, or NULL. */
const struct pl_symbol *pl_symbol_table_at(const struct pl_symbol_table *table, u64 address);
/* The name with C++ and Rust mangling undone. It allocates only the first time, and lives as long as @table. */
const char *pl_symbol_readable(struct pl_symbol_table *table, const struct pl_symbol *symbol);

/*
 * The functions that @pattern names, as const struct pl_symbol pointers: one for each address, in address order.
 * @pattern is a name or a shell glob, mangled or demangled. A name also finds the function's clones (".isra.0",
 * ".constprop.1"), but not the pieces split off it (".cold", ".part.0"), which are no calls of it.
 */
GPtrArray *pl_symbol_table_match(struct pl_symbol_table *table, const char *pattern);
/* "; did you mean ...?" for a @name that matched nothing, or "". The caller frees it. */
char *pl_symbol_table_hint(struct pl_symbol_table *table, const char *name);

typedef struct pl_symbol_table pl_symbol_table;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_symbol_table, pl_symbol_table_free)
