/* Generates the functions behind hist_add() and its kin. */
#pragma once

#include "link/linker.h"

/* (const key *, u64 value, bool negative) */
const struct pl_asm *pl_aggregate_add(const struct pl_caller *caller, const struct pl_table *table);
/* (key, enum pl_aggregate_part) -> its value; for COUNTS and STATS */
const struct pl_asm *pl_aggregate_get(const struct pl_caller *caller, const struct pl_table *table);
/* (); also for a HASH */
const struct pl_asm *pl_aggregate_clear(const struct pl_caller *caller, const struct pl_table *table);
/* (key *); for a HASH that has a struct_key */
const struct pl_asm *pl_hash_clean_key(const struct pl_caller *caller, const struct pl_table *table);
