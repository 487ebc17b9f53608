/* The places in a binary's code that a function's name or a source line stands for. */
#pragma once

#include "symbols/binary.h"

struct pl_place {
	u64 address;
	u64 late_address; /* of an entry whose parameters are in place only after the prologue: where to probe it */
	u32 line;	  /* of a place that was named by one */
	/* The symbol that holds @address; NULL when there is none. It lives as long as the binary. */
	const struct pl_symbol *symbol;
	bool is_entry;	   /* the first instruction of a call: the calling convention holds, and a return probe works */
	bool is_clone;	   /* an entry whose arguments the compiler may have dropped or moved */
	bool is_inlined;   /* the start of a copy inside @symbol */
	bool is_scattered; /* such a copy is in pieces, and it is not known which one every call runs once */
	bool has_own_body; /* an entry of a deleting destructor that has inlined the plain one */
	bool has_scope;	   /* the debug information describes it, in the next two */
	Dwarf_Die scope;   /* the function, or the inlined copy */
	Dwarf_Die host;	   /* the function whose frame it runs in */
};

/*
 * Where the functions that match @pattern (as in pl_symbol_table_match()) begin: their entries, clones and, where
 * there is debug information, inlined copies. A call passes exactly one of them. @source, which may be NULL, keeps
 * those defined in that file. An array of struct pl_place in address order; finding none is an error.
 */
GArray *pl_places_of_function(struct pl_binary *binary, const char *pattern, const char *source, GError **error);
/*
 * Where the code of a source line begins, once for each copy of it. With a @function, @line counts from the line
 * that declares it, and @source may be NULL. @source is a file's name, or the end of its path.
 */
GArray *pl_places_of_line(struct pl_binary *binary, const char *function, const char *source, u32 line, GError **error);
/* Whether the debug information or the code shows that an instruction starts at the site. */
bool pl_place_starts_instruction(struct pl_binary *binary, const struct pl_place *site);
/* Whether the debug information has the site's variables. That of assembly code, or from -g1, has only functions and
 * lines. */
bool pl_place_has_types(const struct pl_place *site);
/* The function that the source code names there. It lives as long as the binary. */
const char *pl_place_function(const struct pl_place *site);
/* The same with its namespaces and classes. The caller frees it. */
char *pl_place_name(const struct pl_place *site);
/* A copy or a clone may leave out parameters, or reorder them. This is what it was made from, which has them all. */
Dwarf_Die pl_place_pattern(const struct pl_place *site);
/* For an entry that has a scope: where the compiler says that the prologue ends, if each call passes there once; or 0.
 */
u64 pl_place_prologue_end(struct pl_binary *binary, const struct pl_place *site);
/* Describes one address. */
bool pl_place_at(struct pl_binary *binary, u64 address, struct pl_place *site, GError **error);
