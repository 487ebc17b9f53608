#include <fnmatch.h>

#include "base/glob.h"

#define ROUNDS 200000

static const char *pick(GRand *random, const char *const *choices, int count)
{
	return choices[g_rand_int_range(random, 0, count)];
}

static void assert_agrees(const char *pattern, const char *text)
{
	bool wanted = fnmatch(pattern, text, 0) == 0;
	g_autofree struct pl_glob *glob = pl_glob_parse(pattern);

	if (pl_glob_matches(glob, text, strlen(text)) != wanted || pl_glob_match_string(pattern, text) != wanted)
		g_error("'%s' on '%s' should give %d", pattern, text, wanted);
}

/* The pieces are single signs, so that sets come in every shape: unclosed, empty, inverted, with ']' or '-' inside. */
static void test_random_patterns(void)
{
	static const char *const pieces[] = { "a",     "b",   "1",   "*",    "*",	   "?",	    "[",
					      "[",     "]",   "]",   "!",    "^",	   "[a-c]", "[b-]",
					      "[c-a]", "\\*", "\\]", "\\\\", "[[:digit:]]" };
	static const char *const letters[] = { "a", "a", "b", "c", "1", "[", "]", "-", "!", "*", "\\", "\xe9" };
	g_autoptr(GRand) random = g_rand_new_with_seed(13);
	int matched = 0;

	for (int round = 0; round < ROUNDS; round++) {
		char pattern[128] = "", text[8] = "";

		for (int i = g_rand_int_range(random, 0, 7); i > 0; i--)
			g_strlcat(pattern, pick(random, pieces, G_N_ELEMENTS(pieces)), sizeof(pattern));
		for (int i = g_rand_int_range(random, 0, 5); i > 0; i--)
			g_strlcat(text, pick(random, letters, G_N_ELEMENTS(letters)), sizeof(text));
		assert_agrees(pattern, text);
		matched += pl_glob_match_string(pattern, text);
	}
	g_assert_cmpint(matched, >, ROUNDS / 50);
}

static void test_classes(void)
{
	static const char *const names[] = { "alnum", "alpha", "blank", "cntrl", "digit", "graph",
					     "lower", "print", "punct", "space", "upper", "xdigit" };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autofree char *plain = g_strdup_printf("[[:%s:]]", names[i]);
		g_autofree char *inverted = g_strdup_printf("[![:%s:]_]", names[i]);

		for (int byte = 1; byte <= UINT8_MAX; byte++) {
			const char text[] = { (char)byte, 0 };

			assert_agrees(plain, text);
			assert_agrees(inverted, text);
		}
	}
}

static void test_long_pattern(void)
{
	g_autofree char *pattern = g_strnfill(1000, '?');
	g_autofree char *text = g_strnfill(1000, 'a');

	g_assert_true(pl_glob_match_string(pattern, text));
	g_assert_false(pl_glob_match_string(pattern, text + 1));
}

static bool has_bad_set(const char *pattern)
{
	g_autofree struct pl_glob *glob = pl_glob_parse(pattern);

	return glob->has_bad_set;
}

static void test_bad_sets(void)
{
	g_assert_true(has_bad_set("operator[]"));
	g_assert_true(pl_glob_match_string("*::operator[]", "vector::operator[]"));
	g_assert_true(has_bad_set("[z-a]"));
	g_assert_false(has_bad_set("[]a]\\["));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/glob/random-patterns", test_random_patterns);
	g_test_add_func("/glob/classes", test_classes);
	g_test_add_func("/glob/long-pattern", test_long_pattern);
	g_test_add_func("/glob/bad-sets", test_bad_sets);
	return g_test_run();
}
