/* Counts the calls of bpf_map_update_elem() that find their hash map full. */
#pragma once

#include "link/linker.h"

/*
 * Adds code in place of such a call, which keeps the map in the stack slot @kept_map meanwhile. A lean program has no
 * such slot, and repeats the instruction @map_setter where it can. That may be NULL.
 */
void pl_update_add(const struct pl_caller *caller, struct pl_asm *code, s16 kept_map, const struct pl_op *map_setter);
