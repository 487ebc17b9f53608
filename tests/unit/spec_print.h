/* Prints a filter's or a section's tree as text that parses to the same tree, for round trips through the parsers. */
#pragma once

#include "spec/filter.h"
#include "spec/scan.h"
#include "spec/section.h"

static const char *const operator_tokens[] = {
	[PL_OP_EQ] = "==", [PL_OP_NE] = "!=", [PL_OP_GE] = ">=",     [PL_OP_LE] = "<=",
	[PL_OP_GT] = ">",  [PL_OP_LT] = "<",  [PL_OP_ANY_BIT] = "&", [PL_OP_GLOB] = "~",
};

/* From the loosest binding to the tightest. */
static const struct {
	const char *token;
	enum pl_expr_kind kind;
} binding_levels[] = { { ",", PL_EXPR_AND }, { "||", PL_EXPR_OR }, { "&&", PL_EXPR_AND } };

static inline void print_comparison(GString *out, const struct pl_expr *expr)
{
	bool is_place = expr->op == PL_OP_IN_SYMBOL || expr->op == PL_OP_IN_FILE;

	if (is_place)
		g_string_append_printf(out, "%s in %s(", expr->name, expr->op == PL_OP_IN_FILE ? "file" : "symbol");
	else
		g_string_append_printf(out, "%s %s ", expr->name, operator_tokens[expr->op]);
	if (expr->is_quoted)
		pl_append_quoted(out, expr->value);
	else
		g_string_append(out, expr->value);
	if (is_place)
		g_string_append_c(out, ')');
}

/* Prints with no more parentheses than it needs, so that the result is never deeper than what was typed. */
static inline void print_expr(GString *out, const struct pl_expr *expr, size_t loosest_level)
{
	if (expr->kind == PL_EXPR_COMPARE) {
		print_comparison(out, expr);
		return;
	}
	if (expr->kind == PL_EXPR_NOT) {
		g_string_append_c(out, '!');
		print_expr(out, expr->children->pdata[0], G_N_ELEMENTS(binding_levels));
		return;
	}

	bool needs_parentheses =
		loosest_level == G_N_ELEMENTS(binding_levels) || (expr->kind == PL_EXPR_OR && loosest_level > 1);
	size_t level = needs_parentheses ? 0 : loosest_level;

	while (binding_levels[level].kind != expr->kind)
		level++;
	g_string_append(out, needs_parentheses ? "(" : "");
	for (guint i = 0; i < expr->children->len; i++) {
		if (i)
			g_string_append_printf(out, "%s%s ", level ? " " : "", binding_levels[level].token);
		print_expr(out, expr->children->pdata[i], level + 1);
	}
	g_string_append(out, needs_parentheses ? ")" : "");
}

static inline char *expr_text(const struct pl_expr *expr)
{
	GString *out = g_string_new(NULL);

	print_expr(out, expr, 0);
	return g_string_free(out, FALSE);
}

static inline void print_argument(GString *out, const struct pl_section_argument *argument)
{
	g_string_append_printf(out, " %s%s%s", argument->alias ?: "", argument->alias ? "=" : "", argument->variable);
	for (u32 i = 0; i < argument->step_count; i++) {
		const struct pl_step *step = &argument->steps[i];

		if (step->kind == PL_STEP_INDEX)
			g_string_append_printf(out, "[%d]", step->index);
		else
			g_string_append_printf(out, "%s%s", step->kind == PL_STEP_DOT ? "." : "->", step->member);
	}
	if (argument->size)
		g_string_append_printf(out, ":%c%u", argument->is_signed ? 's' : 'u', argument->size * 8);
	if (argument->is_user)
		g_string_append(out, "@user");
}

static inline void print_probe(GString *out, const struct pl_section *section)
{
	g_string_append_printf(out, "%s=%s", section->name, section->function ?: "");
	if (section->source)
		g_string_append_printf(out, "%s%s", section->function ? "@" : "", section->source);
	if (section->has_line)
		g_string_append_printf(out, ":%u", section->line);
	else if (section->is_return)
		g_string_append(out, "%return");
	else if (section->offset || !section->function)
		g_string_append_printf(out, "%s0x%" PRIx64, section->function ? "+" : "", section->offset);
	for (u32 i = 0; i < section->argument_count; i++)
		print_argument(out, &section->arguments[i]);
}

static inline char *section_text(const struct pl_section *section)
{
	GString *out = g_string_new(NULL);

	if (section->exec)
		g_string_append_printf(out, "exec=%s;", section->exec);
	if (section->module)
		g_string_append_printf(out, "module=%s;", section->module);
	if (!section->inlines)
		g_string_append(out, "inlines=no;");
	if (section->force)
		g_string_append(out, "force=yes;");
	if (section->kind == PL_SECTION_PROBE)
		print_probe(out, section);
	else
		g_string_append_printf(out, "%s%s:%s", section->unattached ? "!" : "", section->system, section->name);
	return g_string_free(out, FALSE);
}
