/* Folded stacks and flame graphs. */
#include "base/escape.h"
#include "output/profile/flamegraph.h"
#include "output/profile/labels.h"
#include "stream/statistics.h"

/* The tree's levels are the event, the command, and then the frames from the outermost. */
struct profile {
	struct pl_report_view view;
	struct pl_buffer *folded, *flamegraph;
	const struct pl_report_options *options;
	struct pl_call_tree tree;
	GArray *old; /* double: by node, the periods of the recording that is compared with */
	char *unit;
	GString *label;
};

/* These count nothing in the tree, so a stack that has gone is not drawn. */
static u32 add_old(struct profile *profile, u32 parent, enum pl_call_kind kind, const char *text, u64 weight)
{
	u32 node = pl_call_tree_child(&profile->tree, parent, kind, text);

	g_array_set_size(profile->old, profile->tree.nodes->len);
	g_array_index(profile->old, double, node) += (double)weight;
	return node;
}

static void add_old_stack(struct profile *profile, const struct pl_weighted_stack *stack)
{
	u32 node = add_old(profile, PL_CALL_ROOT, PL_CALL_HEADING, stack->source, stack->weight);

	/* Two builds of a program often have two names, so a comparison leaves out the command. */
	for (size_t i = stack->frame_count; node && i-- > 0;)
		node = add_old(profile, node, pl_call_kind_of(&stack->frames[i]),
			       pl_frame_label(&stack->frames[i], profile->options->lines, profile->label),
			       stack->weight);
}

static void add_stack(struct pl_report_view *view, const struct pl_weighted_stack *stack)
{
	struct profile *profile = pl_container_of(view, struct profile, view);
	const struct pl_report_options *options = profile->options;

	if (!stack->frame_count && (options->callers_of || options->callees_of))
		return;
	if (stack->is_old) {
		add_old_stack(profile, stack);
		return;
	}

	struct pl_call_path path = pl_call_path_start(&profile->tree, stack->weight);

	profile->unit = profile->unit ?: g_strdup(stack->unit);
	pl_call_path_add(&path, PL_CALL_HEADING, stack->source);
	if (stack->heading && !options->compares)
		pl_call_path_add(&path, PL_CALL_HEADING, stack->heading);
	for (size_t i = stack->frame_count; i-- > 0;)
		pl_call_path_add(&path, pl_call_kind_of(&stack->frames[i]),
				 pl_frame_label(&stack->frames[i], options->lines, profile->label));
}

static void put_folded(struct pl_buffer *out, const struct pl_call_tree *tree, u32 top)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_autoptr(GArray) ends = g_array_new(false, true, sizeof(size_t)); /* of @line, at each depth */
	u32 depth = 0;

	for (u32 index = top; (index = pl_call_tree_next(tree, index, true, &depth));) {
		const struct pl_call_node *node = pl_call_node(tree, index);
		g_autofree char *name = pl_escaped(node->name->text);
		u64 own = pl_call_node_own(tree, node);

		g_array_set_size(ends, depth + 1);
		g_string_truncate(line, g_array_index(ends, size_t, depth - 1));
		g_string_append(line, depth > 1 ? ";" : "");
		g_string_append(line, g_strdelimit(name, ";", ':'));
		g_array_index(ends, size_t, depth) = line->len;
		if (own) {
			pl_put(out, line->str, line->len);
			pl_put_format(out, " %" PRIu64 "\n", own);
		}
	}
}

/* A picture travels without the notes, so it says itself what is missing. */
static char *title_of(const struct profile *profile, u32 top, const struct pl_summary *summary)
{
	const struct pl_report_options *options = profile->options;
	const struct pl_call_node *root = pl_call_node(&profile->tree, PL_CALL_ROOT);
	g_autofree char *amount = pl_amount_text(root->samples, root->period, profile->unit);
	GString *title = g_string_new(amount);

	if (top)
		g_string_append_printf(title, " of %s", pl_call_node(&profile->tree, top)->name->text);
	if (options->callers_of)
		g_string_append_printf(title, "; callers of %s", options->callers_of);
	if (options->compares)
		g_string_append(title, "; red grew, blue shrank");
	if (summary->lost)
		g_string_append_printf(title, "; %" PRIu64 " lost", summary->lost);
	for (guint i = 0; summary->statistics && i < summary->statistics->len; i++) {
		const struct pl_statistic *one = &g_array_index(summary->statistics, struct pl_statistic, i);

		if (one->kind != PL_STATISTIC_PROBE_HITS)
			g_string_append_printf(title, "; %s: %" PRIu64, pl_statistic_kind_name(one->kind), one->count);
	}
	return g_string_free(title, false);
}

/* By node, its share of its event in the old recording. */
static double *old_shares(struct profile *profile)
{
	const struct pl_call_tree *tree = &profile->tree;
	const double *old = (const double *)g_array_set_size(profile->old, tree->nodes->len)->data;
	double *shares = g_new(double, tree->nodes->len);

	shares[PL_CALL_ROOT] = 1;
	for (u32 i = 1; i < tree->nodes->len; i++) {
		u32 parent = pl_call_node(tree, i)->parent;

		if (parent == PL_CALL_ROOT)
			shares[i] = old[i] ? 1 : 0;
		else
			shares[i] = old[parent] ? shares[parent] * old[i] / old[parent] : 0;
	}
	return shares;
}

static bool finish(struct pl_report_view *view, struct pl_stream *stream, GError **error)
{
	struct profile *profile = pl_container_of(view, struct profile, view);
	struct pl_call_tree *tree = &profile->tree;
	const struct pl_call_node *root = pl_call_node(tree, PL_CALL_ROOT);

	if (tree->cut)
		pl_note(stream->notes,
			"there are too many different stacks, so those of %" PRIu64
			" samples end early; narrow the report with --time or --filter",
			tree->cut);
	tree->is_weighted = profile->unit;
	pl_call_tree_link(tree);
	pl_call_tree_weigh(tree);

	/* Samples of different events must not add up, so the event is a frame unless there is only one. */
	u32 top = pl_call_node(tree, root->first_child)->next_sibling ? PL_CALL_ROOT : root->first_child;

	if (profile->flamegraph) {
		g_autofree char *title = title_of(profile, top, &stream->summary);
		g_autofree double *shares = profile->options->compares ? old_shares(profile) : NULL;

		pl_put_flamegraph(profile->flamegraph,
				  &(struct pl_flamegraph){ tree, top, title, profile->unit, shares });
		if (!pl_buffer_flush(profile->flamegraph, error))
			return false;
	}
	if (!profile->folded)
		return true;
	put_folded(profile->folded, tree, top);
	return pl_buffer_flush(profile->folded, error);
}

static void free_profile(struct pl_report_view *view)
{
	struct profile *profile = pl_container_of(view, struct profile, view);

	pl_call_tree_clear(&profile->tree);
	g_array_unref(profile->old);
	g_free(profile->unit);
	g_string_free(profile->label, true);
	g_free(profile);
}

struct pl_report_view *pl_report_stacks_new(struct pl_buffer *folded, struct pl_buffer *flamegraph,
					    const struct pl_report_options *options)
{
	struct profile *profile = g_new(struct profile, 1);

	*profile = (struct profile){
		.view = { add_stack, finish, free_profile, .needs_callers = true },
		.folded = folded,
		.flamegraph = flamegraph,
		.options = options,
		.old = g_array_new(false, true, sizeof(double)),
		.label = g_string_new(NULL),
	};
	pl_call_tree_init(&profile->tree);
	return &profile->view;
}
