/*
 * Seeded property tests. A generator writes text and the tree that it means side by side. The text must parse to that
 * tree, and so must what the printer makes of it.
 */
#include "spec_trees.h"

#define ROUNDS 5000

struct draft {
	GRand *random;
	GString *text, *tree;
};

/* One way to write a part, and what it adds to the tree. */
struct part {
	const char *text, *tree;
};

#define BELOW(draft, limit) g_rand_int_range((draft)->random, 0, limit)
#define PICK(draft, array) (array)[BELOW(draft, G_N_ELEMENTS(array))]
#define ADD_ONE_OF(draft, parts) add(draft, PICK(draft, parts))

static void add(struct draft *draft, struct part part)
{
	g_string_append(draft->text, part.text);
	g_string_append(draft->tree, part.tree);
}

static void add_both(struct draft *draft, const char *text)
{
	add(draft, (struct part){ text, text });
}

static void add_blanks(struct draft *draft)
{
	g_string_append_len(draft->text, " \t", BELOW(draft, 3));
}

static void add_word(struct draft *draft)
{
	static const char *const pieces[] = { "x", "Q", "_", "7", "ü" };

	add_both(draft, "z");
	for (int i = BELOW(draft, 5); i > 0; i--)
		add_both(draft, PICK(draft, pieces));
}

static u32 add_number(struct draft *draft, u32 least)
{
	u32 number = least + (g_rand_int(draft->random) >> (2 + BELOW(draft, 30)));

	g_string_append_printf(draft->text, BELOW(draft, 2) ? "%u" : "0x%x", number);
	g_string_append_printf(draft->tree, "%u", number);
	return number;
}

/* Text that is no number, made of the characters that mean something to a parser. */
static void add_quoted(struct draft *draft)
{
	static const char awkward[] = " ,/=()|&'\"\\{}:.c\xff";
	char quote = BELOW(draft, 2) ? '"' : '\'';

	g_string_append_c(draft->text, quote);
	add_both(draft, "q");
	for (int i = BELOW(draft, 8); i > 0; i--) {
		char c = awkward[BELOW(draft, sizeof(awkward) - 1)];

		g_string_append_printf(draft->text, "%s%c", c == quote || c == '\\' ? "\\" : "", c);
		g_string_append_c(draft->tree, c);
	}
	g_string_append_c(draft->text, quote);
}

static void add_map_term(struct draft *draft)
{
	static const struct part prefixes[] = { { "map:", "" }, { "maps:", "" }, { "maps.", "" } };
	bool is_value = BELOW(draft, 2);
	int ranges = BELOW(draft, 4);

	ADD_ONE_OF(draft, prefixes);
	g_string_append(draft->tree, is_value ? " value<" : " event<");
	add_word(draft);
	add(draft, (struct part){ is_value ? ".value" : ".event", "|" });
	for (int i = 0; i < ranges; i++) {
		g_string_append(draft->text, i ? "," : "[");

		u32 first = add_number(draft, 0);

		if (BELOW(draft, 2)) {
			add(draft, (struct part){ "...", "-" });
			add_number(draft, first);
		} else {
			g_string_append_printf(draft->tree, "-%u", first);
		}
		g_string_append_c(draft->tree, ' ');
	}
	add(draft, (struct part){ ranges ? "]=" : BELOW(draft, 2) ? "[all]=" : "=", "|" });
	if (is_value)
		add_number(draft, 0);
	else
		(BELOW(draft, 2) ? add_word : add_quoted)(draft);
	g_string_append_c(draft->tree, '>');
}

static void add_terms(struct draft *draft, bool takes_any, bool is_script)
{
	static const struct part options[] = {
		{ "call-graph=dwarf", " option<call-graph|dwarf>" },
		{ "max-stack = 0x10", " option<max-stack|0x10|16>" },
		{ "no-inherit", " option<no-inherit|-|0>" },
		{ "inherit=0", " option<inherit|0|0>" },
	};
	int own = takes_any ? BELOW(draft, 3) : 0, known = own + BELOW(draft, 2);
	int count = known + (is_script ? BELOW(draft, 3) : 0);

	for (int i = 0; i < count; i++) {
		g_string_append(draft->text, i ? "," : "/");
		if (i < own) {
			g_string_append(draft->tree, " term<");
			add_word(draft);
			add(draft, (struct part){ "=", "|" });
			(BELOW(draft, 2) ? add_word : add_quoted)(draft);
			g_string_append_c(draft->tree, '>');
		} else if (i < known) {
			ADD_ONE_OF(draft, options);
		} else {
			add_map_term(draft);
		}
	}
	g_string_append(draft->text, count ? "/" : "");
}

static void add_script(struct draft *draft)
{
	static const char *const directories[] = { "", "./", "../", "/usr/my dir/", "a.c.d/", "./x,y/" };
	static const char *const suffixes[] = { ".c", ".o", ".obj" };

	g_string_append(draft->tree, "script<");
	add_both(draft, PICK(draft, directories));
	add_word(draft);
	add_both(draft, PICK(draft, suffixes));
	g_string_append_c(draft->tree, '>');
	add_terms(draft, true, true);
}

static void add_counter(struct draft *draft)
{
	static const struct part names[] = {
		{ "cpu", "other<cpu>" },
		{ "instructions", "generic<0|1>" },
		{ "page-faults", "generic<1|2>" },
		{ "dTLB-store-misses", "generic<3|10103>" },
		{ "rff", "generic<4|ff>" },
		{ "mem:0x20/2:rw", "breakpoint<20|2|3>" },
		{ "9p:9p_*", "tracepoint<9p|9p_*>" },
	};
	static const struct part modifiers[] = {
		{ "", "" },
		{ ":u", " modifiers<1|0>" },
		{ ":pkp", " modifiers<2|2>" },
		{ ":DH", " modifiers<60|0>" },
	};
	int name = BELOW(draft, G_N_ELEMENTS(names));

	add(draft, names[name]);
	add_terms(draft, name == 0, false);
	ADD_ONE_OF(draft, modifiers);
}

static void draft_events(struct draft *draft)
{
	for (int left = BELOW(draft, 3); left >= 0; left--) {
		int kind = BELOW(draft, 3);

		g_string_append(draft->text, kind == 2 ? "{" : "");
		(kind ? add_counter : add_script)(draft);
		for (int members = kind == 2 ? BELOW(draft, 3) : 0; members > 0; members--) {
			add(draft, (struct part){ ",", "; member " });
			add_counter(draft);
		}
		g_string_append(draft->text, kind == 2 ? "}" : "");
		add_blanks(draft);
		add(draft, left ? (struct part){ ",", "; " } : (struct part){ "", "" });
	}
}

static void add_named(struct draft *draft, const char *lead, const char *name, bool is_number)
{
	g_string_append(draft->text, lead);
	g_string_append_printf(draft->tree, " %s<", name);
	if (is_number)
		add_number(draft, 1);
	else
		add_word(draft);
	g_string_append_c(draft->tree, '>');
}

static void add_argument(struct draft *draft)
{
	static const struct part types[] = { { "", "" },
					     { ":s16", " signed<2>" },
					     { ":x64@user", " unsigned<8> user" },
					     { "@user:u8", " unsigned<1> user" } };

	add_blanks(draft);
	add_named(draft, " ", "variable", false);
	for (int steps = BELOW(draft, 4); steps > 0; steps--) {
		int kind = BELOW(draft, 3);

		add_named(draft, (const char *[]){ "->", ".", "[" }[kind],
			  (const char *[]){ "arrow", "dot", "index" }[kind], kind == 2);
		g_string_append(draft->text, kind == 2 ? "]" : "");
	}
	ADD_ONE_OF(draft, types);
}

static void draft_section(struct draft *draft)
{
	static const struct part keys[] = { { "", "" },
					    { "exec = /a b/c=d;", " exec</a b/c=d>" },
					    { "module=xfs; ", " module<xfs>" } };
	static const struct part switches[] = { { "", "" },
						{ "inlines=no;", " no-inlines" },
						{ "force=Y;", " force" } };
	struct part given = PICK(draft, switches);
	bool is_probe = BELOW(draft, 4);
	int place = BELOW(draft, 4);

	add(draft, (struct part){ given.text, is_probe ? "probe" : "tracepoint" });
	if (!is_probe) {
		add_named(draft, place ? "" : "!", "system", false);
		add_named(draft, ":", "name", false);
		g_string_append_printf(draft->tree, "%s%s", given.tree, place ? "" : " unattached");
		return;
	}
	ADD_ONE_OF(draft, keys);
	add_named(draft, "", "name", false);
	add_named(draft, "=", "function", false);
	if (BELOW(draft, 2))
		add_named(draft, "@", "source", false);
	if (place < 2)
		add_named(draft, place ? ":" : "+", place ? "line" : "offset", true);
	else if (place == 2)
		add(draft, (struct part){ "%return", " return" });
	g_string_append(draft->tree, given.tree);
	for (int count = BELOW(draft, PL_SECTION_MAX_ARGUMENTS + 1); count > 0; count--)
		add_argument(draft);
}

static void add_comparison(struct draft *draft)
{
	static const struct part operators[] = {
		{ "==", "eq<" },	   { "!=", "ne<" },  { ">=", "ge<" },
		{ "<=", "le<" },	   { ">", "gt<" },   { "<", "lt<" },
		{ "&", "bit<" },	   { "~", "glob<" }, { " in symbol(", "symbol<" },
		{ " in file (", "file<" },
	};
	static const char *const steps[] = { "", "", ".c", "[12]", ".u32[0x4]" };
	struct part op = PICK(draft, operators);
	bool is_quoted = BELOW(draft, 3) == 0;

	g_string_append(draft->tree, op.tree);
	add_word(draft);
	add_both(draft, PICK(draft, steps));
	add_blanks(draft);
	add(draft, (struct part){ op.text, is_quoted ? "|'" : "|" });
	add_blanks(draft);
	(is_quoted ? add_quoted : add_word)(draft);
	add(draft, (struct part){ strchr(op.text, '(') ? ")" : "", ">" });
}

/* @loosest counts as the joins do: an operand that binds more loosely than that needs parentheses. */
static void add_expression(struct draft *draft, int loosest, int depth)
{
	static const struct part joins[] = { { ",", "and(" }, { "||", "or(" }, { "&&", "and(" }, { "!", "not(" } };
	int join = depth ? BELOW(draft, 6) : 5;
	bool is_wrapped = join < loosest || BELOW(draft, 8) == 0;

	add_blanks(draft);
	g_string_append(draft->text, is_wrapped ? "(" : "");
	if (join < 3) {
		g_string_append(draft->tree, joins[join].tree);
		for (int left = 1 + BELOW(draft, 2); left >= 0; left--) {
			add_expression(draft, join + 1, depth - 1);
			add(draft, left ? (struct part){ joins[join].text, " " } : (struct part){ "", ")" });
		}
	} else if (join == 3) {
		add(draft, joins[join]);
		add_expression(draft, join, depth - 1);
		g_string_append_c(draft->tree, ')');
	} else {
		add_comparison(draft);
	}
	g_string_append(draft->text, is_wrapped ? ")" : "");
	add_blanks(draft);
}

static void draft_filter(struct draft *draft)
{
	add_expression(draft, 0, 4);
}

struct language {
	void (*write)(struct draft *draft);
	read_fn read;
};

static void test_language(const void *data)
{
	const struct language *language = data;
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	for (int i = 0; i < ROUNDS; i++) {
		g_autoptr(GString) text = g_string_new(NULL), meant = g_string_new(NULL);
		g_autoptr(GError) error = NULL;

		language->write(&(struct draft){ random, text, meant });

		g_autofree char *tree = read_twice(language->read, text->str, &error);

		if (g_strcmp0(tree, meant->str))
			g_error("%s\nmeans\n%s\nbut gives\n%s", text->str, meant->str, tree ?: error->message);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/spec/random/events", &(struct language){ draft_events, read_events }, test_language);
	g_test_add_data_func("/spec/random/sections", &(struct language){ draft_section, read_section }, test_language);
	g_test_add_data_func("/spec/random/filters", &(struct language){ draft_filter, read_filter }, test_language);
	return g_test_run();
}
