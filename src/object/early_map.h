/* A large map that a thread creates ahead of its script, since the kernel takes long to zero its memory. */
#pragma once

#include "object/script.h"

struct pl_early_map *pl_early_map_new(const struct pl_map *shape, u32 flags);
void pl_early_map_free(struct pl_early_map *early);

/*
 * Gives away the descriptor if @early, which may be NULL, is just like @map, and else returns -1. One that has @map's
 * name and another shape was a wrong guess, and its memory is freed.
 */
int pl_early_map_take(struct pl_early_map *early, const struct pl_map *map, u32 flags);
