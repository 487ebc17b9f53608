#include "output/profile/call_tree.h"

static void add_sample(struct pl_call_tree *tree, u32 outer, u32 inner)
{
	struct pl_call_path path = pl_call_path_start(tree, 1);
	char name[16];

	g_snprintf(name, sizeof(name), "%u", outer);
	pl_call_path_add(&path, PL_CALL_USER, name);
	g_snprintf(name, sizeof(name), "%u", inner);
	pl_call_path_add(&path, PL_CALL_USER, name);
}

static void test_full_tree_loses_no_sample(void)
{
	const u32 side = 1000, whole_rows = (PL_CALL_TREE_LIMIT - 1) / (side + 1);
	u32 depth = 0, index = PL_CALL_ROOT;
	u64 own = 0, complete = 0;
	struct pl_call_tree tree;

	pl_call_tree_init(&tree);
	for (u32 i = 0; i < (whole_rows + 2) * side; i++)
		add_sample(&tree, i / side, i % side);
	add_sample(&tree, 0, 0);
	pl_call_tree_link(&tree);
	do {
		u64 samples = pl_call_node_own(&tree, pl_call_node(&tree, index));

		own += samples;
		complete += depth == 2 ? samples : 0;
	} while ((index = pl_call_tree_next(&tree, index, true, &depth)));
	g_assert_cmpuint(tree.nodes->len, ==, PL_CALL_TREE_LIMIT);
	g_assert_cmpuint(own, ==, (whole_rows + 2) * side + 1);
	g_assert_cmpuint(complete, ==, PL_CALL_TREE_LIMIT - 1 - (whole_rows + 1) + 1);
	g_assert_cmpuint(tree.cut, ==, own - complete);
	pl_call_tree_clear(&tree);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/call-tree/full-tree-loses-no-sample", test_full_tree_loses_no_sample);
	return g_test_run();
}
