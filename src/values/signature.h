/*
 * What a compiled script relies on in a program's type, as a short text. If another build gives a member the same
 * signature, the script's code can read it wherever it has moved to.
 */
#pragma once

#include "values/source_type.h"

enum pl_signature_reach {
	PL_SIGNATURE_UNFOLLOWED, /* a pointer is only an address */
	PL_SIGNATURE_FOLLOWED,	 /* what it points to counts too, but for a struct's members, which are found by name */
	PL_SIGNATURE_INDEXED,	 /* and so does that struct's size */
};

/* It is made of letters and digits, and starts with the digit of @reach. The caller frees it. */
char *pl_signature_of(struct pl_source_type *type, enum pl_signature_reach reach);
/* Whether @type has @signature, at the reach that this was made with. */
bool pl_signature_matches(struct pl_source_type *type, const char *signature);

/* A name as a script writes it: an identifier that is no keyword of C. The caller frees it. */
char *pl_c_name(const char *name);
/* The member that has this name in a script, also inside an anonymous union. Its offset counts from @parent. */
bool pl_source_find_member(const struct pl_source_type *parent, const char *c_name, struct pl_source_member *found);
/* The struct or union that @type is, or leads to through pointers, arrays and vectors. NULL if there is none. */
struct pl_source_type *pl_source_struct_behind(struct pl_source_type *type);
