/* Puts together the pieces of the runtime's copies, and keeps each copy's call chain until its event arrives. */
#pragma once

#include "live/stacks/user_chain.h"

struct pl_copies;

/* Borrows @maker. */
struct pl_copies *pl_copies_new(const struct pl_chain_maker *maker);
void pl_copies_free(struct pl_copies *copies);

void pl_copies_take_piece(struct pl_copies *copies, const struct pl_stack_piece_record *record);
/* NULL if that copy did not arrive whole, or later ones have taken its place. */
const struct pl_user_chain *pl_copies_find(const struct pl_copies *copies, u64 cookie);
