/* Gives a script's body the program's variables that it reads through args. See PL_VARIABLES_TAG. */
#pragma once

#include "probe/user/user.h"

/* Up to 8 bytes of a variable, and where in the body's array of arguments they go. */
struct pl_variable_part {
	struct pl_location location;
	u16 offset, size;
};

struct pl_variable_fetch {
	GArray *parts;	/* struct pl_variable_part; NULL for a probe that names no variables */
	u32 first_word; /* those before it go by position */
	char *obstacle; /* why one cannot be read at this place, whose hits are then lost; or NULL */
};

/*
 * Checks that the variables at @place have the types that the script was compiled with, and settles the structs behind
 * them. It may move @place past the prologue. Clear @fetch even after a failure.
 */
bool pl_variable_fetch_init(struct pl_variable_fetch *fetch, const struct pl_user_probe *user, struct pl_place *place,
			    GError **error);
void pl_variable_fetch_clear(struct pl_variable_fetch *fetch);

typedef struct pl_variable_fetch pl_variable_fetch;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_variable_fetch, pl_variable_fetch_clear)

bool pl_variable_parts_equal(const GArray *left, const GArray *right);
/* Adds the code that stores @parts in the array at @slot. The saved registers are in r6. */
void pl_fetch_variable_parts(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context,
			     const GArray *parts, s16 slot);
