#include "filter/predicate.h"

static void clear(void *node)
{
	struct pl_predicate *test = node;

	if (test->children)
		g_ptr_array_unref(test->children);
	g_free(test->glob);
}

void pl_predicate_unref(struct pl_predicate *test)
{
	if (test)
		g_rc_box_release_full(test, clear);
}

static struct pl_predicate *test_new(struct pl_predicate contents)
{
	return g_rc_box_dup(sizeof(contents), &contents);
}

static struct pl_predicate *parent_new(enum pl_predicate_kind kind)
{
	return test_new((struct pl_predicate){
		kind, .children = g_ptr_array_new_with_free_func((GDestroyNotify)pl_predicate_unref) });
}

struct pl_predicate *pl_predicate_constant(bool value)
{
	return test_new((struct pl_predicate){ .kind = value ? PL_PREDICATE_TRUE : PL_PREDICATE_FALSE });
}

struct pl_predicate *pl_predicate_number(const struct pl_expr *source, const struct pl_datum *datum,
					 enum pl_operator op, u64 number)
{
	return test_new((struct pl_predicate){ PL_PREDICATE_NUMBER, .source = source, .datum = *datum, .op = op,
					       .number = number });
}

struct pl_predicate *pl_predicate_text(const struct pl_expr *source, const struct pl_datum *datum, struct pl_glob *glob)
{
	return test_new((struct pl_predicate){ PL_PREDICATE_TEXT, .source = source, .datum = *datum, .glob = glob });
}

struct pl_predicate *pl_predicate_not(struct pl_predicate *test)
{
	g_autoptr(pl_predicate) inner = test;

	if (inner->kind == PL_PREDICATE_TRUE || inner->kind == PL_PREDICATE_FALSE)
		return pl_predicate_constant(inner->kind == PL_PREDICATE_FALSE);

	struct pl_predicate *negation = parent_new(PL_PREDICATE_NOT);

	g_ptr_array_add(negation->children, g_steal_pointer(&inner));
	return negation;
}

void pl_predicate_join(struct pl_predicate **chain, enum pl_predicate_kind kind, struct pl_predicate *next)
{
	enum pl_predicate_kind neutral = kind == PL_PREDICATE_AND ? PL_PREDICATE_TRUE : PL_PREDICATE_FALSE;
	enum pl_predicate_kind decisive = kind == PL_PREDICATE_AND ? PL_PREDICATE_FALSE : PL_PREDICATE_TRUE;
	g_autoptr(pl_predicate) added = next;

	if (added->kind == neutral || (*chain)->kind == decisive)
		return;
	if (added->kind == decisive || (*chain)->kind == neutral) {
		pl_predicate_unref(*chain);
		*chain = added->kind == decisive ? pl_predicate_ref(added) : parent_new(kind);
	}
	if (added->kind == kind)
		for (guint i = 0; i < added->children->len; i++)
			g_ptr_array_add((*chain)->children, pl_predicate_ref(added->children->pdata[i]));
	else if (added->kind != decisive)
		g_ptr_array_add((*chain)->children, g_steal_pointer(&added));
}

const struct pl_predicate *pl_predicate_find(const struct pl_predicate *test,
					     bool (*wanted)(const struct pl_predicate *comparison))
{
	const struct pl_predicate *found = test->source && wanted(test) ? test : NULL;

	for (guint i = 0; test->children && !found && i < test->children->len; i++)
		found = pl_predicate_find(test->children->pdata[i], wanted);
	return found;
}
