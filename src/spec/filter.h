/*
 * What --filter takes, as a tree. From the loosest binding to the tightest:
 *
 *	a, b	a || b	  a && b    !a	  (a)	 NAME OP VALUE	  ip in symbol(GLOB)	ip in file(GLOB)
 *
 * Names and values stay text, because their meaning depends on the event: src/filter binds them.
 */
#pragma once

#include "spec/event.h"

/* For all the expressions of one filter together. */
#define PL_FILTER_MAX_TEXT 16384
#define PL_FILTER_MAX_COMPARISONS 256
/* Of parentheses and '!'. */
#define PL_FILTER_MAX_DEPTH 32

enum pl_expr_kind {
	PL_EXPR_AND,
	PL_EXPR_OR,
	PL_EXPR_NOT,
	PL_EXPR_COMPARE,
};

enum pl_operator {
	PL_OP_EQ,
	PL_OP_NE,
	PL_OP_GE,
	PL_OP_LE,
	PL_OP_GT,
	PL_OP_LT,
	PL_OP_ANY_BIT, /* & */
	PL_OP_GLOB,    /* ~ */
	PL_OP_IN_SYMBOL,
	PL_OP_IN_FILE,
};

struct pl_expr {
	enum pl_expr_kind kind;
	GPtrArray *children; /* one for NOT; two or more for AND and OR */

	char *name; /* words and indices: "addr", "attr.config", "raw.u32[8]", "peer.ports[1]" */
	enum pl_operator op;
	char *value; /* without its quotes */
	bool is_quoted;
	struct pl_span name_span, op_span, value_span;
};

/* All the --filter options of one event. A sample is kept when it passes every one. */
struct pl_filter {
	GPtrArray *expressions; /* struct pl_expr */
	GPtrArray *scripts;	/* struct pl_event_spec, for each FILE.c or FILE.o */
	GPtrArray *texts;
	u32 text_size, comparisons;
};

/* Adds one --filter argument to *@filter, which starts as NULL. */
bool pl_filter_add(struct pl_filter **filter, const char *text, GError **error);
void pl_filter_free(struct pl_filter *filter);

typedef struct pl_filter pl_filter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_filter, pl_filter_free)
