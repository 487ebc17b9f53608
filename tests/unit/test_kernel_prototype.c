/* Where a kernel function's arguments are, from a BTF that is made here. */
#include <bpf/btf.h>

#include "probe/kernel/declaration.h"
#include "probe/kernel/prototype.h"

/*
 * struct node { long id; union { struct node *next; }; int low : 3, wide : 15; short cells[4]; };
 * struct pair { long a, b; };
 * int visit(struct pair pair, struct node *node, short depth, ...);
 */
static struct pl_kernel_function make_function(void)
{
	struct btf *btf = btf__new_empty();
	int integer = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
	int word = btf__add_int(btf, "long", 8, BTF_INT_SIGNED);
	int half = btf__add_int(btf, "short", 2, BTF_INT_SIGNED);
	int cells = btf__add_array(btf, integer, half, 4);
	int pointer = btf__add_ptr(btf, cells + 3);
	int link = btf__add_union(btf, NULL, 8);

	btf__add_field(btf, "next", pointer, 0, 0);
	btf__add_struct(btf, "node", 32);
	btf__add_field(btf, "id", word, 0, 0);
	btf__add_field(btf, NULL, link, 64, 0);
	btf__add_field(btf, "low", integer, 128, 3);
	btf__add_field(btf, "wide", integer, 131, 15);
	btf__add_field(btf, "cells", cells, 160, 0);

	int pair = btf__add_struct(btf, "pair", 16);

	btf__add_field(btf, "a", word, 0, 0);
	btf__add_field(btf, "b", word, 64, 0);

	int signature = btf__add_func_proto(btf, integer);

	btf__add_func_param(btf, "pair", pair);
	btf__add_func_param(btf, "node", pointer);
	btf__add_func_param(btf, "depth", half);
	btf__add_func_param(btf, NULL, 0);
	return (struct pl_kernel_function){ btf, btf__add_func(btf, "visit", BTF_FUNC_GLOBAL, signature) };
}

/* The argument's recipe, as "WORD [OFFSET]... +ADDEND sBITS@BIT", or the error. */
static char *locate(const char *argument)
{
	struct pl_kernel_function function = make_function();
	g_autofree char *text = g_strconcat("name=visit", argument, NULL);
	g_autoptr(pl_section) section = pl_section_parse(text, NULL, NULL);
	struct pl_probe_env env = { .types = pl_types_new() };
	struct pl_prologue prologue = { 0 };
	const struct pl_location *location = prologue.locations;
	struct pl_prototype prototype;
	g_autoptr(GError) error = NULL;
	GString *recipe = g_string_new(NULL);

	pl_prototype_of_function(&prototype, &function, PL_SAVED_WORDS);
	if (pl_prototype_fill_prologue(&prototype, &env, section, &prologue, &error)) {
		g_string_printf(recipe, "%d", location->base / 8);
		for (u32 i = 0; i < location->read_count; i++)
			g_string_append_printf(recipe, " %s[%" PRId64 "]",
					       location->kernel_reads >> i & 1 ? "" : "user", location->offsets[i]);
		g_string_append_printf(recipe, " +%" PRId64 " %c%u@%u", location->final_addend,
				       location->is_signed ? 's' : 'u', location->bit_size, location->bit_offset);
		g_assert_cmpuint(8 * location->size, >=, location->bit_offset + location->bit_size);
	} else {
		g_string_assign(recipe, error->message);
	}
	pl_types_free(env.types);
	btf__free((struct btf *)function.btf);
	return g_string_free(recipe, false);
}

static void test_locations(void)
{
	static const char *const cases[][2] = {
		{ " node", "2 +0 u64@0" },
		{ " depth", "3 +0 s16@0" },
		{ " node->id", "2 [0] +0 s64@0" },
		{ " node->next->next->id", "2 [8] [8] [0] +0 s64@0" },
		{ " node->next->id@user", "2 [8] user[0] +0 s64@0" },
		{ " node->wide", "2 [16] +0 s15@3" },
		{ " node->cells[3]", "2 [26] +0 s16@0" },
		{ " node->cells", "2 +20 u64@0" },
		{ " node[-1].low", "2 [-16] +0 s3@0" },
		{ " node->id:u8", "2 [0] +0 u8@0" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *recipe = locate(cases[i][0]);

		g_assert_cmpstr(recipe, ==, cases[i][1]);
	}
}

static void test_errors(void)
{
	static const char *const cases[][2] = {
		{ " deep", "pair, node, depth" },     { " node->nxt", "did you mean 'next'" },
		{ " node->cells[4]", "4 elements" },  { " node.id", "use '->'" },
		{ " node[0]", "name a member" },      { " node->id->x", "no pointer" },
		{ " pair.a", "passed in registers" }, { " $retval", "needs %return" },
		{ "%return depth", "only $retval" },  { " %nothing", "no such register" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *message = locate(cases[i][0]);

		if (!strstr(message, cases[i][1]))
			g_error("%s gives: %s", cases[i][0], message);
	}
}

static void test_declaration(void)
{
	struct pl_kernel_function function = make_function();
	struct pl_declarer declarer = { 0 };

	g_assert_cmpstr(pl_declare_function(&declarer, &function, "visit"), ==,
			"int visit(struct pair pair, struct node *node, short depth, ...)");
	pl_declarer_clear(&declarer);
	btf__free((struct btf *)function.btf);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/kernel_prototype/locations", test_locations);
	g_test_add_func("/kernel_prototype/errors", test_errors);
	g_test_add_func("/kernel_prototype/declaration", test_declaration);
	return g_test_run();
}
