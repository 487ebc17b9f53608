/* Where a user probe goes: FILE:FUNCTION, FILE:FUNCTION+OFFSET, FILE:ADDRESS or FILE:SOURCE:LINE. */
#pragma once

#include "spec/section.h"

struct pl_user_target {
	char *file;
	char *name;		 /* the rest, for messages; NULL if there is none */
	struct pl_section place; /* only its function, offset, source and line, and that inlined copies count */
	char *text;		 /* what those point into */
};

/* A name that C's macros cannot take may stand in quotes. */
void pl_user_target_parse(struct pl_user_target *target, const char *text);
void pl_user_target_clear(struct pl_user_target *target);

typedef struct pl_user_target pl_user_target;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_user_target, pl_user_target_clear)

/* Cuts @text at its last colon that is not part of a "::", and returns what followed; NULL when there is none. */
char *pl_user_cut_name(char *text);
