/* The tree of mappings, against a plain array with an entry for each page. */
#include "stream/mappings.h"

#define PAGES 200
#define COPIES 8
#define UNMAPPED 0

struct space {
	struct pl_mappings *tree;
	u64 offsets[PAGES]; /* each page's in its file */
};

static s64 uses;

static void count_use(struct pl_mapping_store *store, const struct pl_mapped_file *file, int change)
{
	uses += change;
}

static void check(const struct space *space)
{
	for (u64 page = 0; page < PAGES; page++) {
		const struct pl_mapping *found = pl_mappings_after(space->tree, page);
		u64 offset = found && found->start <= page ? found->offset + page - found->start : UNMAPPED;

		g_assert_cmpuint(offset, ==, space->offsets[page]);
	}
}

static void map_somewhere(struct pl_mapping_store *store, struct space *space, u64 offset)
{
	struct pl_mapping mapping = { .start = g_test_rand_int_range(0, PAGES - 20), .offset = offset };

	mapping.end = mapping.start + g_test_rand_int_range(1, 20);
	pl_mappings_add(store, &space->tree, &mapping);
	for (u64 page = mapping.start; page < mapping.end; page++)
		space->offsets[page] = offset + page - mapping.start;
}

static void test_copies_change_apart(void)
{
	struct pl_mapping_store store = { .count_use = count_use };
	struct space spaces[COPIES] = { 0 };

	for (u64 step = 1; step <= 2000; step++) {
		struct space *one = &spaces[g_test_rand_int_range(0, COPIES)];
		struct space *other = &spaces[g_test_rand_int_range(0, COPIES)];

		if (step % 10 == 0) {
			pl_mappings_share(other->tree);
			pl_mappings_release(&store, one->tree);
			*one = *other;
		}
		map_somewhere(&store, one, step * 1000);
		for (size_t i = 0; i < COPIES; i++)
			check(&spaces[i]);
	}
	for (size_t i = 0; i < COPIES; i++)
		pl_mappings_release(&store, spaces[i].tree);
	g_assert_cmpuint(store.nodes, ==, 0);
	g_assert_cmpint(uses, ==, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/mappings/copies-change-apart", test_copies_change_apart);
	return g_test_run();
}
