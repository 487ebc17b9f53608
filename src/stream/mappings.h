/*
 * The mappings of a process, as a balanced tree. A copy shares all of its nodes, and a change copies only the path to
 * them, so a fork and a new mapping each cost little however many mappings there are.
 */
#pragma once

#include "base/types.h"

struct pl_mapped_file;

struct pl_mapping {
	u64 start;
	u64 end;
	u64 offset; /* of @start in the file; for the kernel, the address of its reference symbol */
	u32 protection;
	u32 flags;
	const struct pl_mapped_file *file;
};

/* What the trees of one owner have in common. Starts zeroed, but for the callback. */
struct pl_mapping_store {
	/* A node has begun (+1) or ceased (-1) to refer to @file. */
	void (*count_use)(struct pl_mapping_store *store, const struct pl_mapped_file *file, int change);
	size_t nodes;
	u64 random;
};

/* NULL is the empty one. */
struct pl_mappings;

struct pl_mappings *pl_mappings_share(struct pl_mappings *mappings);
void pl_mappings_release(struct pl_mapping_store *store, struct pl_mappings *mappings);
/* No record tells of unmapping, so @mapping cuts whatever it overlaps. */
void pl_mappings_add(struct pl_mapping_store *store, struct pl_mappings **mappings, const struct pl_mapping *mapping);

size_t pl_mappings_count(const struct pl_mappings *mappings);
/* The first that ends after @address, or NULL. */
const struct pl_mapping *pl_mappings_after(const struct pl_mappings *mappings, u64 address);
