#include "spec/filter.h"

#include "spec/scan.h"
#include "spec/script_path.h"

#define VALUE_STOPS " \t\r\n,()|&"

/* Longer spellings come before their prefixes. */
static const char *const operators[] = {
	[PL_OP_EQ] = "==", [PL_OP_NE] = "!=", [PL_OP_GE] = ">=",     [PL_OP_LE] = "<=",
	[PL_OP_GT] = ">",  [PL_OP_LT] = "<",  [PL_OP_ANY_BIT] = "&", [PL_OP_GLOB] = "~",
};

/* From the loosest binding to the tightest. As in perf, "a || b, c" is "(a || b) && c". */
static const struct {
	const char *token;
	enum pl_expr_kind kind;
} levels[] = { { ",", PL_EXPR_AND }, { "||", PL_EXPR_OR }, { "&&", PL_EXPR_AND } };

struct parser {
	struct pl_scan scanner;
	u32 depth, comparisons;
};

static void expr_free(void *node)
{
	struct pl_expr *expr = node;

	if (expr->children)
		g_ptr_array_unref(expr->children);
	g_free(expr->name);
	g_free(expr->value);
	g_free(expr);
}

typedef struct pl_expr pl_expr;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_expr, expr_free)

static struct pl_expr *parent_of(struct pl_expr *child, enum pl_expr_kind kind)
{
	struct pl_expr *parent = g_new0(struct pl_expr, 1);

	parent->kind = kind;
	parent->children = g_ptr_array_new_with_free_func(expr_free);
	g_ptr_array_add(parent->children, child);
	return parent;
}

static bool accept_token(struct pl_scan *scanner, const char *token)
{
	pl_scan_blanks(scanner);
	return pl_scan_accept(scanner, token);
}

static bool parse_name(struct pl_scan *scanner, struct pl_expr *expr)
{
	u32 start = scanner->at;
	u64 index;

	do {
		if (g_ascii_isdigit(pl_scan_peek(scanner)) || !pl_scan_word(scanner, "").length)
			return pl_scan_fail(scanner, "expected the name of a term or a field, as in 'period > 1000'");
		while (pl_scan_accept(scanner, "[")) {
			if (!pl_scan_number(scanner, "an index", UINT16_MAX, &index))
				return false;
			if (!pl_scan_accept(scanner, "]"))
				return pl_scan_fail(scanner, "expected ']'");
		}
	} while (pl_scan_accept(scanner, "."));
	expr->name_span = pl_scan_since(scanner, start);
	expr->name = pl_span_dup(expr->name_span);
	return true;
}

static bool parse_value(struct pl_scan *scanner, struct pl_expr *expr)
{
	pl_scan_blanks(scanner);

	u32 start = scanner->at;

	expr->is_quoted = pl_scan_at_quote(scanner);
	if (!expr->is_quoted && (!pl_scan_peek(scanner) || strchr(VALUE_STOPS "=<>!~", pl_scan_peek(scanner))))
		return pl_scan_fail(scanner, "expected a value");
	if (g_str_has_prefix(pl_scan_rest(scanner), "“") || g_str_has_prefix(pl_scan_rest(scanner), "‘"))
		return pl_fail_at(scanner->error, scanner->text, start, strlen("“"),
				  "this is a typographic quote; write \" or '");
	expr->value = expr->is_quoted ? pl_scan_quoted(scanner) : pl_span_dup(pl_scan_until(scanner, VALUE_STOPS));
	expr->value_span = pl_scan_since(scanner, start);
	return expr->value != NULL;
}

/* What follows "in". */
static bool parse_place(struct pl_scan *scanner, struct pl_expr *expr)
{
	pl_scan_blanks(scanner);

	struct pl_span word = pl_scan_word(scanner, "");

	expr->op = pl_span_is(word, "file") ? PL_OP_IN_FILE : PL_OP_IN_SYMBOL;
	if ((expr->op != PL_OP_IN_FILE && !pl_span_is(word, "symbol")) || !accept_token(scanner, "("))
		return pl_fail_span(scanner->error, word, "expected symbol(NAME) or file(NAME)");
	if (!parse_value(scanner, expr))
		return false;
	return accept_token(scanner, ")") || pl_scan_fail(scanner, "expected ')'");
}

static bool parse_operator_and_value(struct pl_scan *scanner, struct pl_expr *expr)
{
	pl_scan_blanks(scanner);

	u32 start = scanner->at;

	expr->op_span = pl_scan_word(scanner, "");
	if (pl_span_is(expr->op_span, "in"))
		return parse_place(scanner, expr);
	scanner->at = start;
	for (size_t i = 0; i < G_N_ELEMENTS(operators) && !g_str_has_prefix(pl_scan_rest(scanner), "&&"); i++) {
		if (pl_scan_accept(scanner, operators[i])) {
			expr->op = i;
			expr->op_span = pl_scan_since(scanner, start);
			return parse_value(scanner, expr);
		}
	}
	if (pl_scan_peek(scanner) == '=')
		return pl_scan_fail(scanner, "write '==' to compare");
	if (g_str_has_prefix(pl_scan_rest(scanner), "->"))
		return pl_scan_fail(scanner, "a filter writes '.' before a member, also after a pointer");
	return pl_scan_fail(scanner, "expected an operator: == != < <= > >= & ~ in");
}

static struct pl_expr *parse_comparison(struct parser *parser)
{
	g_autoptr(pl_expr) expr = g_new0(struct pl_expr, 1);

	expr->kind = PL_EXPR_COMPARE;
	if (++parser->comparisons > PL_FILTER_MAX_COMPARISONS) {
		pl_scan_fail(
			&parser->scanner,
			"a filter has at most %d comparisons; for more, look the value up in a map from a SAMPLE_FILTER or a script",
			PL_FILTER_MAX_COMPARISONS);
		return NULL;
	}
	if (!parse_name(&parser->scanner, expr) || !parse_operator_and_value(&parser->scanner, expr))
		return NULL;
	return g_steal_pointer(&expr);
}

static struct pl_expr *parse_level(struct parser *parser, size_t level);

static struct pl_expr *parse_operand(struct parser *parser)
{
	struct pl_scan *scanner = &parser->scanner;

	pl_scan_blanks(scanner);
	if (!pl_is_one_of(pl_scan_peek(scanner), "!("))
		return parse_comparison(parser);
	if (parser->depth == PL_FILTER_MAX_DEPTH) {
		pl_scan_fail(scanner, "parentheses and '!' nest at most %d deep", PL_FILTER_MAX_DEPTH);
		return NULL;
	}

	bool is_negation = scanner->text[scanner->at++] == '!';

	parser->depth++;

	g_autoptr(pl_expr) inner = is_negation ? parse_operand(parser) : parse_level(parser, 0);

	parser->depth--;
	if (!inner)
		return NULL;
	if (is_negation)
		return parent_of(g_steal_pointer(&inner), PL_EXPR_NOT);
	if (!accept_token(scanner, ")")) {
		pl_scan_fail(scanner, "expected ')', '&&', '||' or ','");
		return NULL;
	}
	return g_steal_pointer(&inner);
}

static struct pl_expr *parse_level(struct parser *parser, size_t level)
{
	if (level == G_N_ELEMENTS(levels))
		return parse_operand(parser);

	struct pl_expr *first = parse_level(parser, level + 1);

	if (!first || !accept_token(&parser->scanner, levels[level].token))
		return first;

	g_autoptr(pl_expr) parent = parent_of(first, levels[level].kind);

	do {
		struct pl_expr *next = parse_level(parser, level + 1);

		if (!next)
			return NULL;
		g_ptr_array_add(parent->children, next);
	} while (accept_token(&parser->scanner, levels[level].token));
	return g_steal_pointer(&parent);
}

static bool add_expression(struct pl_filter *filter, const char *text, GError **error)
{
	g_autofree char *copy = g_strdup(text);
	struct parser parser = { { copy, 0, error }, .comparisons = filter->comparisons };
	g_autoptr(pl_expr) expr = parse_level(&parser, 0);

	if (!expr)
		return false;
	if (pl_scan_peek(&parser.scanner))
		return pl_scan_fail(&parser.scanner, "expected '&&', '||', ',' or the end");
	filter->comparisons = parser.comparisons;
	filter->text_size += strlen(text);
	g_ptr_array_add(filter->texts, g_steal_pointer(&copy));
	g_ptr_array_add(filter->expressions, g_steal_pointer(&expr));
	return true;
}

/* "name == a.c" and "name = a.c" are expressions; "./a&b.c", "a (1).c" and "a.c/limit=1/" are not. */
static bool is_script(const char *text)
{
	size_t length = pl_script_path_length(text, false);
	size_t first_mark = strcspn(text, pl_has_script_suffix(text) ? "/=<>&~" : "/=<>&~(");

	return length && (first_mark >= length || text[first_mark] == '/');
}

static bool is_builtin(const char *text)
{
	g_autofree char *name = g_strndup(text, strcspn(text, "/"));

	return pl_script_is_builtin(name);
}

bool pl_filter_add(struct pl_filter **filter, const char *text, GError **error)
{
	if (!*filter) {
		*filter = g_new0(struct pl_filter, 1);
		(*filter)->expressions = g_ptr_array_new_with_free_func(expr_free);
		(*filter)->scripts = g_ptr_array_new_with_free_func((GDestroyNotify)pl_event_spec_free);
		(*filter)->texts = g_ptr_array_new_with_free_func(g_free);
	}
	if ((*filter)->text_size + strlen(text) > PL_FILTER_MAX_TEXT)
		return pl_fail(error, PL_ERROR_USAGE, "this filter has %zu bytes, and the limit is %d",
			       (*filter)->text_size + strlen(text), PL_FILTER_MAX_TEXT);
	if (!is_script(text) && !is_builtin(text))
		return add_expression(*filter, text, error);

	struct pl_event_spec *script = pl_script_spec_parse(text, error);

	if (script)
		g_ptr_array_add((*filter)->scripts, script);
	return script != NULL;
}

void pl_filter_free(struct pl_filter *filter)
{
	if (!filter)
		return;
	g_ptr_array_unref(filter->expressions);
	g_ptr_array_unref(filter->scripts);
	g_ptr_array_unref(filter->texts);
	g_free(filter);
}
