/* The parsers' trees as plain text, written without their printers, so that two trees can be compared. */
#pragma once

#include "spec/filter.h"
#include "spec/section.h"
#include "spec_print.h"

static inline void describe_term(GString *out, const char *kind, const struct pl_term *term)
{
	g_string_append_printf(out, " %s<%s|%s", kind, term->key, term->value ?: "-");
	if (term->is_number)
		g_string_append_printf(out, "|%" PRIu64, term->number);
	g_string_append_c(out, '>');
}

static inline void describe_map_term(GString *out, const struct pl_map_term *term)
{
	static const char *const options[] = { "value", "event", "type" };

	g_string_append_printf(out, " %s<%s|", options[term->option], term->map);
	for (guint i = 0; i < term->ranges->len; i++) {
		const struct pl_index_range *range = &g_array_index(term->ranges, struct pl_index_range, i);

		g_string_append_printf(out, "%u-%u ", range->first, range->last);
	}
	if (term->name)
		g_string_append_printf(out, "|%s>", term->name);
	else
		g_string_append_printf(out, "|%" PRIu64 ">", term->number);
}

static inline void describe_event(GString *out, const struct pl_event_spec *spec)
{
	static const char *const kinds[] = {
		"generic", "output", "breakpoint", "tracepoint", "script", "probe", "other"
	};

	g_string_append_printf(out, "%s%s<", spec->leader ? "member " : "",
			       spec->is_builtin ? "builtin" : kinds[spec->kind]);
	if (spec->kind == PL_EVENT_BREAKPOINT)
		g_string_append_printf(out, "%" PRIx64 "|%u|%u>", spec->breakpoint.address, spec->breakpoint.length,
				       spec->breakpoint.access);
	else if (spec->kind == PL_EVENT_GENERIC)
		g_string_append_printf(out, "%u|%" PRIx64 ">", spec->type, spec->config);
	else
		g_string_append_printf(out, "%s%s%s>", spec->system ?: "", spec->system ? "|" : "", spec->name);
	if (spec->alias)
		g_string_append_printf(out, " alias<%s>", spec->alias);
	for (guint i = 0; i < spec->terms->len; i++)
		describe_term(out, "term", spec->terms->pdata[i]);
	for (int i = 0; i < PL_OPTION_COUNT; i++)
		if (spec->options[i])
			describe_term(out, "option", spec->options[i]);
	for (guint i = 0; i < spec->map_terms->len; i++)
		describe_map_term(out, spec->map_terms->pdata[i]);
	if (spec->modifiers || spec->precise)
		g_string_append_printf(out, " modifiers<%x|%u>", spec->modifiers, spec->precise);
}

static inline char *describe_events(const GPtrArray *specs)
{
	GString *out = g_string_new(NULL);

	for (guint i = 0; i < specs->len; i++) {
		g_string_append(out, i ? "; " : "");
		describe_event(out, specs->pdata[i]);
	}
	return g_string_free(out, FALSE);
}

static inline void describe_text(GString *out, const char *name, const char *text)
{
	if (text)
		g_string_append_printf(out, " %s<%s>", name, text);
}

static inline char *describe_section(const struct pl_section *section)
{
	GString *out = g_string_new(section->kind == PL_SECTION_PROBE ? "probe" : "tracepoint");

	describe_text(out, "exec", section->exec);
	describe_text(out, "module", section->module);
	describe_text(out, "system", section->system);
	describe_text(out, "name", section->name);
	describe_text(out, "function", section->function);
	describe_text(out, "source", section->source);
	if (section->has_line)
		g_string_append_printf(out, " line<%u>", section->line);
	if (section->offset)
		g_string_append_printf(out, " offset<%" PRIu64 ">", section->offset);
	g_string_append_printf(out, "%s%s%s%s", section->is_return ? " return" : "",
			       section->inlines ? "" : " no-inlines", section->force ? " force" : "",
			       section->unattached ? " unattached" : "");
	for (u32 i = 0; i < section->argument_count; i++) {
		const struct pl_section_argument *argument = &section->arguments[i];

		describe_text(out, "variable", argument->variable);
		describe_text(out, "alias", argument->alias);
		for (const struct pl_step *step = argument->steps; step < argument->steps + argument->step_count;
		     step++) {
			describe_text(out, step->kind == PL_STEP_DOT ? "dot" : "arrow", step->member);
			if (step->kind == PL_STEP_INDEX)
				g_string_append_printf(out, " index<%d>", step->index);
		}
		if (argument->size)
			g_string_append_printf(out, " %s<%u>", argument->is_signed ? "signed" : "unsigned",
					       argument->size);
		g_string_append(out, argument->is_user ? " user" : "");
	}
	return g_string_free(out, FALSE);
}

static inline void describe_node(GString *out, const struct pl_expr *expr)
{
	static const char *const kinds[] = { "and", "or", "not" };
	static const char *const operators[] = { "eq", "ne", "ge", "le", "gt", "lt", "bit", "glob", "symbol", "file" };

	if (expr->kind == PL_EXPR_COMPARE) {
		g_string_append_printf(out, "%s<%s|%s%s>", operators[expr->op], expr->name, expr->is_quoted ? "'" : "",
				       expr->value);
		return;
	}
	g_string_append(out, kinds[expr->kind]);
	for (guint i = 0; i < expr->children->len; i++) {
		g_string_append_c(out, i ? ' ' : '(');
		describe_node(out, expr->children->pdata[i]);
	}
	g_string_append_c(out, ')');
}

static inline char *describe_expression(const struct pl_expr *expr)
{
	GString *out = g_string_new(NULL);

	describe_node(out, expr);
	return g_string_free(out, FALSE);
}

/* Each of these gives the description of @text's tree, and the tree as its printer has it; or NULL and @error. */
typedef char *(*read_fn)(const char *text, char **printed, GError **error);

static inline char *read_events(const char *text, char **printed, GError **error)
{
	g_autoptr(GPtrArray) specs = pl_event_specs_parse(text, error);

	*printed = specs ? pl_event_specs_print(specs) : NULL;
	return specs ? describe_events(specs) : NULL;
}

static inline char *read_section(const char *text, char **printed, GError **error)
{
	g_autoptr(pl_section) section = pl_section_parse(text, NULL, error);

	*printed = section ? section_text(section) : NULL;
	return section ? describe_section(section) : NULL;
}

/* A file has no printer, and is described as an event. */
static inline char *read_filter(const char *text, char **printed, GError **error)
{
	g_autoptr(pl_filter) filter = NULL;

	*printed = NULL;
	if (!pl_filter_add(&filter, text, error))
		return NULL;
	if (filter->scripts->len)
		return describe_events(filter->scripts);
	*printed = expr_text(filter->expressions->pdata[0]);
	return describe_expression(filter->expressions->pdata[0]);
}

/* Reads @text, and asserts that printing it and reading that gives the same tree. */
static inline char *read_twice(read_fn read, const char *text, GError **error)
{
	g_autofree char *printed = NULL, *printed_again = NULL;
	g_autoptr(GError) second_error = NULL;
	char *tree = read(text, &printed, error);

	if (!printed)
		return tree;

	g_autofree char *second_tree = read(printed, &printed_again, &second_error);

	g_assert_no_error(second_error);
	g_assert_cmpstr(second_tree, ==, tree);
	g_assert_cmpstr(printed_again, ==, printed);
	return tree;
}
