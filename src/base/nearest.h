/* Finds the names that a misspelt one most likely meant. */
#pragma once

#include "base/types.h"

#define PL_NEAREST_COUNT 3

/* Start as { .wanted = name }. */
struct pl_nearest {
	const char *wanted;
	char *names[PL_NEAREST_COUNT];
	unsigned int distances[PL_NEAREST_COUNT];
	char *hint;
};

void pl_nearest_offer(struct pl_nearest *nearest, const char *name);
/* "; did you mean 'a' or 'b'?", or "" when nothing came close. It lives as long as @nearest. */
const char *pl_nearest_hint(struct pl_nearest *nearest);
void pl_nearest_clear(struct pl_nearest *nearest);

typedef struct pl_nearest pl_nearest;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pl_nearest, pl_nearest_clear)
