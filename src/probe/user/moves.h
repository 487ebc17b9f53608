/*
 * Moves probes from a function's first instruction, which the kernel would single-step, to the end of its head
 * (symbols/head.h), which the kernel emulates. No probe can tell: its hits, its arguments and its order are the same.
 * All probes of one entry move together or not at all, so that they still share one trap.
 */
#pragma once

#include "probe/site.h"

/* A site of a user probe, and what its script does that the site does not show. */
struct pl_user_site_use {
	struct pl_site *site;
	bool sees_place;  /* it takes stacks, or can get at the registers in another way than through its context */
	bool knows_calls; /* it tells calls apart by their stack pointers, for a timer or a hold */
};

/* @uses must have every site of the run that has traps. Call it before they are linked. */
void pl_user_move_entries(const GArray *uses);
