/* A treap: ordered by address, and balanced by random priorities. A function that returns a tree takes those it gets.
 */
#include "stream/mappings.h"

struct pl_mappings {
	struct pl_mapping mapping;
	struct pl_mappings *lower, *higher;
	u32 users;
	u32 priority;
	u32 count;
};

size_t pl_mappings_count(const struct pl_mappings *mappings)
{
	return mappings ? mappings->count : 0;
}

struct pl_mappings *pl_mappings_share(struct pl_mappings *mappings)
{
	if (mappings)
		mappings->users++;
	return mappings;
}

void pl_mappings_release(struct pl_mapping_store *store, struct pl_mappings *mappings)
{
	if (!mappings || --mappings->users)
		return;
	pl_mappings_release(store, mappings->lower);
	pl_mappings_release(store, mappings->higher);
	store->count_use(store, mappings->mapping.file, -1);
	store->nodes--;
	g_free(mappings);
}

static struct pl_mappings *new_node(struct pl_mapping_store *store, const struct pl_mapping *mapping)
{
	struct pl_mappings *node = g_new(struct pl_mappings, 1);

	/* Knuth's linear congruential generator, whose upper half is the random one. */
	store->random = store->random * 6364136223846793005 + 1442695040888963407;
	*node = (struct pl_mappings){ .mapping = *mapping, .users = 1, .priority = store->random >> 32, .count = 1 };
	store->count_use(store, mapping->file, +1);
	store->nodes++;
	return node;
}

/* A node that may be changed: @node itself, or a copy if others use it. */
static struct pl_mappings *own(struct pl_mapping_store *store, struct pl_mappings *node)
{
	if (node->users == 1)
		return node;

	struct pl_mappings *copy = new_node(store, &node->mapping);

	copy->lower = pl_mappings_share(node->lower);
	copy->higher = pl_mappings_share(node->higher);
	copy->priority = node->priority;
	node->users--;
	return copy;
}

static struct pl_mappings *recount(struct pl_mappings *node)
{
	node->count = 1 + pl_mappings_count(node->lower) + pl_mappings_count(node->higher);
	return node;
}

/* Into those that start below @address, and the others. */
static void split(struct pl_mapping_store *store, struct pl_mappings *tree, u64 address, struct pl_mappings **lower,
		  struct pl_mappings **higher)
{
	if (!tree) {
		*lower = *higher = NULL;
		return;
	}
	tree = own(store, tree);
	if (tree->mapping.start < address) {
		split(store, tree->higher, address, &tree->higher, higher);
		*lower = recount(tree);
	} else {
		split(store, tree->lower, address, lower, &tree->lower);
		*higher = recount(tree);
	}
}

static struct pl_mappings *join(struct pl_mapping_store *store, struct pl_mappings *lower, struct pl_mappings *higher)
{
	if (!lower || !higher)
		return lower ?: higher;
	if (lower->priority > higher->priority) {
		lower = own(store, lower);
		lower->higher = join(store, lower->higher, higher);
		return recount(lower);
	}
	higher = own(store, higher);
	higher->lower = join(store, lower, higher->lower);
	return recount(higher);
}

const struct pl_mapping *pl_mappings_after(const struct pl_mappings *mappings, u64 address)
{
	const struct pl_mapping *found = NULL;

	while (mappings) {
		if (mappings->mapping.end > address) {
			found = &mappings->mapping;
			mappings = mappings->lower;
		} else {
			mappings = mappings->higher;
		}
	}
	return found;
}

void pl_mappings_add(struct pl_mapping_store *store, struct pl_mappings **mappings, const struct pl_mapping *mapping)
{
	const struct pl_mapping *first = pl_mappings_after(*mappings, mapping->start);
	const struct pl_mapping *last = pl_mappings_after(*mappings, mapping->end);
	struct pl_mappings *added = new_node(store, mapping), *lower, *covered, *higher;
	u64 from = mapping->start;

	/* What sticks out on either side stays. */
	if (first && first->start < mapping->start) {
		struct pl_mapping head = *first;

		head.end = mapping->start;
		from = head.start;
		added = join(store, new_node(store, &head), added);
	}
	if (last && last->start < mapping->end) {
		struct pl_mapping tail = *last;

		tail.offset += mapping->end - tail.start;
		tail.start = mapping->end;
		added = join(store, added, new_node(store, &tail));
	}
	split(store, *mappings, from, &lower, &higher);
	split(store, higher, mapping->end, &covered, &higher);
	pl_mappings_release(store, covered);
	*mappings = join(store, join(store, lower, added), higher);
}
