#include "filter/test.h"

static void clear(void *node)
{
	struct pl_test *test = node;

	if (test->children)
		g_ptr_array_unref(test->children);
	g_free(test->glob);
}

void pl_test_unref(struct pl_test *test)
{
	if (test)
		g_rc_box_release_full(test, clear);
}

static struct pl_test *test_new(struct pl_test contents)
{
	return g_rc_box_dup(sizeof(contents), &contents);
}

static struct pl_test *parent_new(enum pl_test_kind kind)
{
	return test_new(
		(struct pl_test){ kind, .children = g_ptr_array_new_with_free_func((GDestroyNotify)pl_test_unref) });
}

struct pl_test *pl_test_constant(bool value)
{
	return test_new((struct pl_test){ .kind = value ? PL_TEST_TRUE : PL_TEST_FALSE });
}

struct pl_test *pl_test_number(const struct pl_expr *source, const struct pl_datum *datum, enum pl_operator op,
			       u64 number)
{
	return test_new(
		(struct pl_test){ PL_TEST_NUMBER, .source = source, .datum = *datum, .op = op, .number = number });
}

struct pl_test *pl_test_text(const struct pl_expr *source, const struct pl_datum *datum, struct pl_glob *glob)
{
	return test_new((struct pl_test){ PL_TEST_TEXT, .source = source, .datum = *datum, .glob = glob });
}

struct pl_test *pl_test_not(struct pl_test *test)
{
	g_autoptr(pl_test) inner = test;

	if (inner->kind == PL_TEST_TRUE || inner->kind == PL_TEST_FALSE)
		return pl_test_constant(inner->kind == PL_TEST_FALSE);

	struct pl_test *negation = parent_new(PL_TEST_NOT);

	g_ptr_array_add(negation->children, g_steal_pointer(&inner));
	return negation;
}

void pl_test_join(struct pl_test **chain, enum pl_test_kind kind, struct pl_test *next)
{
	enum pl_test_kind neutral = kind == PL_TEST_AND ? PL_TEST_TRUE : PL_TEST_FALSE;
	enum pl_test_kind decisive = kind == PL_TEST_AND ? PL_TEST_FALSE : PL_TEST_TRUE;
	g_autoptr(pl_test) added = next;

	if (added->kind == neutral || (*chain)->kind == decisive)
		return;
	if (added->kind == decisive || (*chain)->kind == neutral) {
		pl_test_unref(*chain);
		*chain = added->kind == decisive ? pl_test_ref(added) : parent_new(kind);
	}
	if (added->kind == kind)
		for (guint i = 0; i < added->children->len; i++)
			g_ptr_array_add((*chain)->children, pl_test_ref(added->children->pdata[i]));
	else if (added->kind != decisive)
		g_ptr_array_add((*chain)->children, g_steal_pointer(&added));
}

const struct pl_test *pl_test_find(const struct pl_test *test, bool (*wanted)(const struct pl_test *comparison))
{
	const struct pl_test *found = test->source && wanted(test) ? test : NULL;

	for (guint i = 0; test->children && !found && i < test->children->len; i++)
		found = pl_test_find(test->children->pdata[i], wanted);
	return found;
}
