#include "base/escape.h"
#include "output/profile/call_tree.h"
#include "output/profile/report.h"

#define UNKNOWN "[unknown]"
#define WIDEST_PADDED 60

static const struct {
	const char *heading, *name, *perf_name;
} column_names[] = {
	[PL_REPORT_COMMAND] = { "Command", "command", "comm" },
	[PL_REPORT_FILE] = { "File", "file", "dso" },
	[PL_REPORT_SYMBOL] = { "Symbol", "symbol", "sym" },
};

/* The tree's first level is the event, and each column is one more. */
struct table {
	struct pl_sink sink;
	struct pl_buffer *out;
	struct pl_stream *stream;
	struct pl_report_columns columns;
	bool needs_frame;
	struct pl_call_tree tree;
};

static bool add_column(struct pl_report_columns *list, const char *name, GError **error)
{
	for (u32 column = 0; column < PL_REPORT_COLUMN_COUNT; column++) {
		if (strcmp(name, column_names[column].name) != 0 && strcmp(name, column_names[column].perf_name) != 0)
			continue;
		for (u32 i = 0; i < list->count; i++)
			if (list->columns[i] == column)
				return pl_fail(error, PL_ERROR_USAGE, "'%s' is given twice", name);
		list->columns[list->count++] = column;
		return true;
	}
	return pl_fail(error, PL_ERROR_USAGE, "there is no column '%s'; choose from command, file and symbol", name);
}

bool pl_set_report_columns(void *field, const char *argument, GError **error)
{
	g_auto(GStrv) names = g_strsplit(argument, ",", 0);
	bool ok = add_column(field, names[0] ? g_strstrip(names[0]) : "", error);

	for (u32 i = 1; ok && names[i]; i++)
		ok = add_column(field, g_strstrip(names[i]), error);
	return ok;
}

/* A script's event has no ip, and is where its stack begins. */
static struct pl_frame frame_of(struct pl_stacks *stacks, const struct pl_sample *sample)
{
	size_t count;

	if (sample->has & PERF_SAMPLE_IP)
		return pl_stacks_of_ip(stacks, sample);

	const struct pl_frame *frames = pl_stacks_of_sample(stacks, sample, &count);

	return count ? frames[0] : (struct pl_frame){ 0 };
}

static bool add_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct table *table = pl_container_of(sink, struct table, sink);
	const struct pl_sample *sample = &item->sample;

	if (!pl_item_is_event(item))
		return true;

	struct pl_frame frame = table->needs_frame ? frame_of(table->stream->stacks, sample) : (struct pl_frame){ 0 };
	struct pl_call_path path = pl_call_path_start(&table->tree, sample->period ?: 1);

	pl_call_path_add(&path, PL_CALL_HEADING, sample->event->name);
	for (u32 i = 0; i < table->columns.count; i++) {
		if (table->columns.columns[i] == PL_REPORT_COMMAND)
			pl_call_path_add(&path, PL_CALL_HEADING, item->task->comm);
		else if (table->columns.columns[i] == PL_REPORT_FILE)
			pl_call_path_add(&path, PL_CALL_HEADING, frame.dso ?: UNKNOWN);
		else
			pl_call_path_add(&path, frame.is_kernel ? PL_CALL_KERNEL : PL_CALL_USER,
					 frame.symbol ?: UNKNOWN);
	}
	return true;
}

/* The caller frees it. */
static char *cell_text(const struct table *table, u32 row, u32 column)
{
	const struct pl_call_node *node = pl_call_node(&table->tree, row);

	for (u32 i = table->columns.count - 1; i > column; i--)
		node = pl_call_node(&table->tree, node->parent);

	const char *text = node->name->text;

	if (table->columns.columns[column] == PL_REPORT_FILE && text[0] == '/' && text[1] != '/')
		text = strrchr(text, '/') + 1;

	g_autofree char *escaped = pl_escaped(text);
	enum pl_call_kind kind = node->name->kind;

	if (kind == PL_CALL_HEADING)
		return g_steal_pointer(&escaped);
	return g_strconcat(kind == PL_CALL_KERNEL ? "[k] " : "[.] ", escaped, NULL);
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

static void put_rows(const struct table *table, const struct pl_call_node *event, const GArray *rows)
{
	size_t widths[PL_REPORT_COLUMN_COUNT];

	pl_put_text(table->out, "# Overhead     Samples");
	for (u32 column = 0; column < table->columns.count; column++) {
		const char *heading = column_names[table->columns.columns[column]].heading;

		widths[column] = strlen(heading);
		for (u32 i = 0; i < rows->len; i++) {
			g_autofree char *text = cell_text(table, g_array_index(rows, u32, i), column);

			widths[column] = CLAMP((size_t)g_utf8_strlen(text, -1), widths[column], WIDEST_PADDED);
		}
		put_cell(table, column, heading, widths);
	}
	for (u32 i = 0; i < rows->len; i++) {
		const struct pl_call_node *row = pl_call_node(&table->tree, g_array_index(rows, u32, i));
		char share[G_ASCII_DTOSTR_BUF_SIZE];

		g_ascii_formatd(share, sizeof(share), "%.2f", 100 * row->period / event->period);
		pl_put_format(table->out, "%9s%% %11" PRIu64, share, row->samples);
		for (u32 column = 0; column < table->columns.count; column++) {
			g_autofree char *text = cell_text(table, g_array_index(rows, u32, i), column);

			put_cell(table, column, text, widths);
		}
	}
}

static int compare_periods(const void *left, const void *right, void *tree)
{
	double a = pl_call_node(tree, *(const u32 *)left)->period, b = pl_call_node(tree, *(const u32 *)right)->period;

	return (a < b) - (a > b);
}

static void put_event(struct table *table, u32 index)
{
	const struct pl_call_node *event = pl_call_node(&table->tree, index);
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(u32));
	u32 depth = 1;

	while ((index = pl_call_tree_next(&table->tree, index, true, &depth)) && depth > 1)
		if (depth == 1 + table->columns.count)
			g_array_append_val(rows, index);
	/* The sort is stable, so equal rows stay in the order of their names. */
	g_array_sort_with_data(rows, compare_periods, &table->tree);
	pl_put_format(table->out, "# %" PRIu64 " sample%s of ", event->samples, event->samples == 1 ? "" : "s");
	pl_put_escaped(table->out, event->name->text, strlen(event->name->text));
	pl_put_char(table->out, '\n');
	put_rows(table, event, rows);
	if (event->next_sibling)
		pl_put_char(table->out, '\n');
}

static bool finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct table *table = pl_container_of(sink, struct table, sink);
	struct pl_call_tree *tree = &table->tree;

	if (tree->cut)
		pl_note(table->stream->notes,
			"the table is full, and has no row for %" PRIu64 " samples; --sort by fewer columns",
			tree->cut);
	pl_call_tree_link(tree);
	for (u32 event = pl_call_node(tree, PL_CALL_ROOT)->first_child; event;
	     event = pl_call_node(tree, event)->next_sibling)
		put_event(table, event);
	return pl_buffer_flush(table->out, error);
}

static void free_table(struct pl_sink *sink)
{
	struct table *table = pl_container_of(sink, struct table, sink);

	pl_call_tree_clear(&table->tree);
	g_free(table);
}

struct pl_sink *pl_report_table_new(struct pl_buffer *out, struct pl_stream *stream,
				    const struct pl_report_columns *columns)
{
	static const struct pl_report_columns all = { 3, { PL_REPORT_COMMAND, PL_REPORT_FILE, PL_REPORT_SYMBOL } };
	struct table *table = g_new(struct table, 1);

	*table = (struct table){
		.sink = { .item = add_item, .finish = finish, .free = free_table },
		.out = out,
		.stream = stream,
		.columns = columns->count ? *columns : all,
		.needs_frame = columns->count != 1 || columns->columns[0] != PL_REPORT_COMMAND,
	};
	pl_call_tree_init(&table->tree);
	return &table->sink;
}
