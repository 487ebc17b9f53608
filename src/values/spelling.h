/*
 * Spells what DWARF describes as its language would: C, C++, Rust or Go. Unlike values/source_type.h, this keeps
 * typedefs and qualifiers. The caller frees each result, which is the file's own text and not escaped.
 */
#pragma once

#include "symbols/scopes.h"

/* Starts zeroed, and serves one file. */
struct pl_speller {
	int language; /* DW_LANG_..., from pl_speller_follow() */
	/* Private. */
	GHashTable *indexed_units;
	GHashTable *scopes; /* by a type's DIE, what its name begins with: "std::" */
	GStringChunk *texts;
	u32 steps;
};

void pl_speller_clear(struct pl_speller *speller);
/* Takes on the language of the unit that holds @die. */
void pl_speller_follow(struct pl_speller *speller, Dwarf_Die *die);

/* Of a named type: "struct peer", "shop::Item". */
char *pl_spell_type_name(struct pl_speller *speller, Dwarf_Die *type);
/* A member or a parameter, called @name: "char method[8]", "path: &str", "Path string". */
char *pl_spell_variable(struct pl_speller *speller, Dwarf_Die *variable, const char *name);
/* What follows a function's name: "(int a, const char *b) -> long", or in Go "(a int) (n int, err error)". */
char *pl_spell_prototype(struct pl_speller *speller, Dwarf_Die *function);

typedef struct pl_speller pl_speller;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_speller, pl_speller_clear)
