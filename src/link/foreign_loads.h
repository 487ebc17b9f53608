/*
 * Lets a script follow its arguments' pointers with plain C. To the verifier those are numbers, so each load through
 * one becomes a call that reads the program's or the kernel's memory.
 */
#pragma once

#include "link/linker.h"

struct pl_foreign_loads;

/*
 * Finds those loads in @body, which gets its array of arguments in r2. NULL if it has none. Otherwise it takes stack in
 * @copy, the function that @body is about to be copied to. A read that fails ends the body, and raises the counter
 * @unreadable, which is made if it is 0.
 */
struct pl_foreign_loads *pl_foreign_loads_new(const struct pl_asm *body, struct pl_asm *copy, u32 *unreadable);
void pl_foreign_loads_free(struct pl_foreign_loads *loads);

typedef struct pl_foreign_loads pl_foreign_loads;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_foreign_loads, pl_foreign_loads_free)

/* Call it for each instruction of the body in turn. If that is such a load, it adds the replacement and returns true.
 */
bool pl_foreign_load_add(struct pl_foreign_loads *loads, struct pl_linker *linker, struct pl_asm *code);
