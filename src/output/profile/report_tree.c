/* The callers or the callees of one function, as an indented tree. */
#include "base/escape.h"
#include "output/profile/labels.h"

/* A branch with less than this part of the function's own total is left out. */
#define SMALLEST_SHARE 200

/* The tree's levels are the event, the function, and its callers or callees. */
struct tree_view {
	struct pl_report_view view;
	struct pl_buffer *out;
	const struct pl_report_options *options;
	struct pl_call_tree tree;
	char *unit;
	GString *label;
};

struct branch {
	const struct pl_call_node *node, *event, *function;
	u32 depth;
};

static void add_stack(struct pl_report_view *base, const struct pl_weighted_stack *stack)
{
	struct tree_view *view = pl_container_of(base, struct tree_view, view);
	struct pl_call_path path = pl_call_path_start(&view->tree, stack->weight);

	view->unit = view->unit ?: g_strdup(stack->unit);
	pl_call_path_add(&path, PL_CALL_HEADING, stack->source);
	for (size_t i = stack->frame_count; i-- > 0;)
		pl_call_path_add(&path, pl_call_kind_of(&stack->frames[i]),
				 pl_frame_label(&stack->frames[i], view->options->lines, view->label));
}

static void put_line(const struct tree_view *view, const struct branch *branch)
{
	const struct pl_call_node *node = branch->node;

	pl_put_share(view->out, node->period, branch->event->period, 9);
	pl_put_format(view->out, "%% %11.0f  ", view->unit ? node->period : (double)node->samples);
	pl_put_repeated(view->out, ' ', (size_t)branch->depth * 2);
	pl_put_escaped(view->out, node->name->text, strlen(node->name->text));
	pl_put_char(view->out, '\n');
}

static void put_json_line(const struct tree_view *view, const struct branch *branch)
{
	const struct pl_call_node *node = branch->node;

	pl_put_text(view->out, "{\"type\":\"row\",\"event\":");
	pl_put_json_text(view->out, branch->event->name->text);
	pl_put_text(view->out, ",\"overhead\":");
	pl_put_share(view->out, node->period, branch->event->period, 0);
	pl_put_format(view->out, ",\"samples\":%" PRIu64 ",\"weight\":%.0f,\"depth\":%u,\"symbol\":", node->samples,
		      node->period, branch->depth);
	pl_put_json_text(view->out, node->name->text);
	pl_put_text(view->out, "}\n");
}

static int lighter_first(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return (a->node->period > b->node->period) - (a->node->period < b->node->period)
		       ?: strcmp(b->node->name->text, a->node->name->text);
}

/* So that the heaviest is the next to be taken from the end of @pending. */
static void push_children(const struct pl_call_tree *tree, const struct branch *parent, GArray *pending)
{
	guint first = pending->len;

	for (u32 index = parent->node->first_child; index; index = pl_call_node(tree, index)->next_sibling) {
		const struct pl_call_node *node = pl_call_node(tree, index);
		struct branch child = { node, parent->event, parent->function ?: node,
					parent->function ? parent->depth + 1 : 0 };

		if (node->period * SMALLEST_SHARE >= child.function->period)
			g_array_append_val(pending, child);
	}
	if (pending->len > first)
		qsort(&g_array_index(pending, struct branch, first), pending->len - first, sizeof(struct branch),
		      lighter_first);
}

static void put_heading(const struct tree_view *view, const struct pl_call_node *event)
{
	g_autofree char *amount = pl_amount_text(event->samples, event->period, view->unit);
	g_autofree char *text = g_strdup_printf("# %s of %s; branches under %g%% of their function are left out",
						amount, event->name->text, 100.0 / SMALLEST_SHARE);

	pl_put_escaped(view->out, text, strlen(text));
	pl_put_format(view->out, "\n# Overhead %11s  %s\n", view->unit ? "Weight" : "Samples",
		      view->options->callers_of ? "Callers" : "Callees");
}

static void put_event(const struct tree_view *view, const struct pl_call_node *event)
{
	g_autoptr(GArray) pending = g_array_new(false, false, sizeof(struct branch));
	bool is_json = view->options->format == PL_FORMAT_JSON;

	push_children(&view->tree, &(struct branch){ .node = event, .event = event }, pending);
	if (pending->len && !is_json)
		put_heading(view, event);
	while (pending->len) {
		struct branch branch = g_array_index(pending, struct branch, pending->len - 1);

		g_array_set_size(pending, pending->len - 1);
		if (is_json)
			put_json_line(view, &branch);
		else
			put_line(view, &branch);
		push_children(&view->tree, &branch, pending);
	}
}

static bool finish(struct pl_report_view *base, struct pl_stream *stream, GError **error)
{
	struct tree_view *view = pl_container_of(base, struct tree_view, view);
	struct pl_call_tree *tree = &view->tree;

	if (tree->cut)
		pl_note(stream->notes,
			"the tree is full, so the stacks of %" PRIu64
			" samples end early; narrow the report with --time or --filter",
			tree->cut);
	pl_call_tree_link(tree);
	for (u32 event = pl_call_node(tree, PL_CALL_ROOT)->first_child; event;
	     event = pl_call_node(tree, event)->next_sibling)
		put_event(view, pl_call_node(tree, event));
	if (view->options->format == PL_FORMAT_JSON)
		pl_put_report_summary(view->out, stream);
	return pl_buffer_flush(view->out, error);
}

static void free_view(struct pl_report_view *base)
{
	struct tree_view *view = pl_container_of(base, struct tree_view, view);

	pl_call_tree_clear(&view->tree);
	g_free(view->unit);
	g_string_free(view->label, true);
	g_free(view);
}

struct pl_report_view *pl_report_tree_new(struct pl_buffer *out, const struct pl_report_options *options)
{
	struct tree_view *view = g_new(struct tree_view, 1);

	*view = (struct tree_view){
		.view = { add_stack, finish, free_view, .needs_callers = true },
		.out = out,
		.options = options,
		.label = g_string_new(NULL),
	};
	pl_call_tree_init(&view->tree);
	return &view->view;
}
