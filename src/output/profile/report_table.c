/* A table for each event: where its samples fell, with or without their callers, or how that has changed. */
#include <math.h>

#include "base/escape.h"
#include "output/profile/columns.h"

#define WIDEST_PADDED 60

struct total {
	u64 samples;
	double weight;
};

/* What is counted for a node of the tree. With --children, @shown counts a stack for each of its frames. */
struct sums {
	struct total shown, old;
	double self;
	u64 last_stack; /* so that recursion counts once */
};

/* The tree only names things: its first level is the event, and each column is one more. */
struct table {
	struct pl_report_view view;
	struct pl_buffer *out;
	const struct pl_report_options *options;
	struct pl_report_columns columns;
	struct pl_call_tree tree;
	GArray *sums; /* by node */
	u64 stacks, without_row;
	char *unit;
	GString *cell;
};

struct row {
	u32 node;
	double order;
};

static struct sums *sums_of(const struct table *table, u32 node)
{
	if (node >= table->sums->len)
		g_array_set_size(table->sums, node + 1);
	return &g_array_index(table->sums, struct sums, node);
}

static void count(struct table *table, u32 node, const struct pl_weighted_stack *stack, bool is_innermost)
{
	struct sums *sums = sums_of(table, node);
	struct total *total = stack->is_old ? &sums->old : &sums->shown;

	if (sums->last_stack == table->stacks)
		return;
	sums->last_stack = table->stacks;
	total->samples++;
	total->weight += (double)stack->weight;
	if (is_innermost && !stack->is_old)
		sums->self += (double)stack->weight;
}

/* PL_CALL_ROOT when the table is full. */
static u32 find_row(struct table *table, u32 event, const struct pl_weighted_stack *stack, const struct pl_frame *frame)
{
	u32 node = event;

	for (u32 i = 0; node && i < table->columns.count; i++) {
		enum pl_call_kind kind;
		const char *cell = pl_column_cell(table->columns.columns[i], stack, frame, table->cell, &kind);

		node = pl_call_tree_child(&table->tree, node, kind, cell);
	}
	return node;
}

static void add_stack(struct pl_report_view *view, const struct pl_weighted_stack *stack)
{
	static const struct pl_frame nowhere = { 0 };
	struct table *table = pl_container_of(view, struct table, view);
	u32 event = pl_call_tree_child(&table->tree, PL_CALL_ROOT, PL_CALL_HEADING, stack->source);
	size_t frames = table->options->children ? MAX(stack->frame_count, 1) : 1;
	bool lacks_row = false;

	table->stacks++;
	table->unit = table->unit ?: g_strdup(stack->unit);
	count(table, event, stack, true);
	for (size_t i = 0; i < frames; i++) {
		u32 row = find_row(table, event, stack, stack->frame_count ? &stack->frames[i] : &nowhere);

		lacks_row |= !row;
		count(table, row, stack, i == 0);
	}
	table->without_row += lacks_row;
}

static const struct pl_call_name *cell_of(const struct table *table, u32 row, u32 column)
{
	const struct pl_call_node *node = pl_call_node(&table->tree, row);

	for (u32 i = table->columns.count - 1; i > column; i--)
		node = pl_call_node(&table->tree, node->parent);
	return node->name;
}

static char *cell_text(const struct table *table, u32 row, u32 column)
{
	return pl_column_text(table->columns.columns[column], cell_of(table, row, column));
}

static double share(struct total part, struct total whole)
{
	return whole.weight ? part.weight / whole.weight : 0;
}

static double change_of(const struct sums *row, const struct sums *event)
{
	return share(row->shown, event->shown) - share(row->old, event->old);
}

static void put_cell(const struct table *table, u32 column, const char *text, const size_t *widths)
{
	size_t length = g_utf8_strlen(text, -1);

	pl_put_text(table->out, "  ");
	pl_put_text(table->out, text);
	if (column + 1 == table->columns.count)
		pl_put_char(table->out, '\n');
	else if (length < widths[column])
		pl_put_repeated(table->out, ' ', widths[column] - length);
}

static void put_percent(const struct table *table, double part, double whole)
{
	pl_put_share(table->out, part, whole, 9);
	pl_put_char(table->out, '%');
}

static void put_amount(const struct table *table, struct total total)
{
	pl_put_format(table->out, " %11.0f", table->unit ? total.weight : (double)total.samples);
}

static void put_number_headings(const struct table *table)
{
	const char *amount = table->unit ? "Weight" : "Samples";

	if (table->options->compares)
		pl_put_format(table->out, "#   Change       Old       New %11s %11s",
			      table->unit ? "Old weight" : "Old samples", table->unit ? "New weight" : "New samples");
	else
		pl_put_format(table->out, "%s %11s", table->options->children ? "# Children      Self" : "# Overhead",
			      amount);
}

static void put_numbers(const struct table *table, const struct sums *row, const struct sums *event)
{
	char change[G_ASCII_DTOSTR_BUF_SIZE];

	if (table->options->compares) {
		pl_put_format(table->out, "%9s%%",
			      g_ascii_formatd(change, sizeof(change), "%+.2f", 100 * change_of(row, event)));
		put_percent(table, row->old.weight, event->old.weight);
	}
	put_percent(table, row->shown.weight, event->shown.weight);
	if (table->options->compares)
		put_amount(table, row->old);
	else if (table->options->children)
		put_percent(table, row->self, event->shown.weight);
	put_amount(table, row->shown);
}

static void put_title(const struct table *table, u32 event)
{
	const struct sums *sums = sums_of(table, event);
	g_autofree char *amount = pl_amount_text(sums->shown.samples, sums->shown.weight, table->unit);
	g_autofree char *old = pl_amount_text(sums->old.samples, sums->old.weight, table->unit);
	g_autoptr(GString) title = g_string_new(NULL);

	g_string_printf(title, "# %s of %s", amount, pl_call_node(&table->tree, event)->name->text);
	if (table->options->compares)
		g_string_append_printf(title, ", and %s before", old);
	pl_put_escaped(table->out, title->str, title->len);
	pl_put_char(table->out, '\n');
}

static void put_text_rows(const struct table *table, u32 event, const GArray *rows)
{
	size_t widths[PL_REPORT_COLUMN_COUNT];
	u32 shown = MIN(rows->len, table->options->max_rows ?: rows->len);

	put_title(table, event);
	put_number_headings(table);
	for (u32 column = 0; column < table->columns.count; column++) {
		const char *heading = pl_column_heading(table->columns.columns[column]);

		widths[column] = strlen(heading);
		for (u32 i = 0; i < shown; i++) {
			g_autofree char *text = cell_text(table, g_array_index(rows, struct row, i).node, column);

			widths[column] = CLAMP((size_t)g_utf8_strlen(text, -1), widths[column], WIDEST_PADDED);
		}
		put_cell(table, column, heading, widths);
	}
	for (u32 i = 0; i < shown; i++) {
		u32 row = g_array_index(rows, struct row, i).node;

		put_numbers(table, sums_of(table, row), sums_of(table, event));
		for (u32 column = 0; column < table->columns.count; column++) {
			g_autofree char *text = cell_text(table, row, column);

			put_cell(table, column, text, widths);
		}
	}
	if (shown < rows->len)
		pl_put_format(table->out, "# rows not shown: %u\n", rows->len - shown);
	if (pl_call_node(&table->tree, event)->next_sibling)
		pl_put_char(table->out, '\n');
}

static void put_json_total(struct pl_buffer *out, const char *prefix, struct total part, struct total whole)
{
	pl_put_format(out, ",\"%soverhead\":", prefix);
	pl_put_share(out, part.weight, whole.weight, 0);
	pl_put_format(out, ",\"%ssamples\":%" PRIu64 ",\"%sweight\":%.0f", prefix, part.samples, prefix, part.weight);
}

static void put_json_row(const struct table *table, u32 event, u32 row)
{
	const struct sums *sums = sums_of(table, row), *whole = sums_of(table, event);
	struct pl_buffer *out = table->out;

	pl_put_text(out, "{\"type\":\"row\",\"event\":");
	pl_put_json_text(out, pl_call_node(&table->tree, event)->name->text);
	put_json_total(out, "", sums->shown, whole->shown);
	if (table->options->children) {
		pl_put_text(out, ",\"self\":");
		pl_put_share(out, sums->self, whole->shown.weight, 0);
	}
	if (table->options->compares) {
		put_json_total(out, "old_", sums->old, whole->old);
		pl_put_text(out, ",\"change\":");
		pl_put_share(out, change_of(sums, whole), 1, 0);
	}
	for (u32 column = 0; column < table->columns.count; column++)
		pl_column_put_json(out, table->columns.columns[column], cell_of(table, row, column));
	pl_put_text(out, "}\n");
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return (a->order < b->order) - (a->order > b->order);
}

static void put_event(const struct table *table, u32 event)
{
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct row));
	const struct sums *whole = sums_of(table, event);
	u32 depth = 1;

	for (u32 node = event; (node = pl_call_tree_next(&table->tree, node, true, &depth)) && depth > 1;) {
		const struct sums *sums = sums_of(table, node);
		struct row row = { node, table->options->compares ? fabs(change_of(sums, whole)) : sums->shown.weight };

		if (depth == 1 + table->columns.count)
			g_array_append_val(rows, row);
	}
	/* The sort is stable, so equal rows stay in the order of their names. */
	g_array_sort(rows, compare_rows);
	if (table->options->format == PL_FORMAT_TEXT)
		put_text_rows(table, event, rows);
	for (u32 i = 0; table->options->format == PL_FORMAT_JSON && i < rows->len; i++)
		put_json_row(table, event, g_array_index(rows, struct row, i).node);
}

static bool finish(struct pl_report_view *view, struct pl_stream *stream, GError **error)
{
	struct table *table = pl_container_of(view, struct table, view);
	struct pl_call_tree *tree = &table->tree;

	if (table->without_row)
		pl_note(stream->notes,
			"the table is full, and has no row for %" PRIu64 " samples; --sort by fewer columns",
			table->without_row);
	g_array_set_size(table->sums, tree->nodes->len);
	pl_call_tree_link(tree);
	for (u32 event = pl_call_node(tree, PL_CALL_ROOT)->first_child; event;
	     event = pl_call_node(tree, event)->next_sibling)
		put_event(table, event);
	if (table->options->format == PL_FORMAT_JSON)
		pl_put_report_summary(table->out, stream);
	return pl_buffer_flush(table->out, error);
}

static void free_table(struct pl_report_view *view)
{
	struct table *table = pl_container_of(view, struct table, view);

	pl_call_tree_clear(&table->tree);
	g_array_unref(table->sums);
	g_free(table->unit);
	g_string_free(table->cell, true);
	g_free(table);
}

/* Two builds of a program often differ in their commands and files, so a comparison goes by the symbol alone. */
static struct pl_report_columns default_columns(const struct pl_report_options *options)
{
	struct pl_report_columns list = { 3, { PL_REPORT_COMMAND, PL_REPORT_FILE, PL_REPORT_SYMBOL } };

	if (options->compares)
		list = (struct pl_report_columns){ 1, { PL_REPORT_SYMBOL } };
	/* With the callers, the states are rows. */
	if (options->has_states && !options->children)
		list.columns[list.count++] = PL_REPORT_STATE;
	if (options->lines)
		list.columns[list.count++] = PL_REPORT_LINE;
	return list;
}

struct pl_report_view *pl_report_table_new(struct pl_buffer *out, const struct pl_report_options *options)
{
	struct table *table = g_new(struct table, 1);

	*table = (struct table){
		.view = { add_stack, finish, free_table, .needs_callers = options->children },
		.out = out,
		.options = options,
		.columns = options->columns.count ? options->columns : default_columns(options),
		.sums = g_array_new(false, true, sizeof(struct sums)),
		.cell = g_string_new(NULL),
	};
	pl_call_tree_init(&table->tree);
	return &table->view;
}
