#include "base/escape.h"
#include "output/profile/flamegraph.h"
#include "output/profile/report.h"
#include "stream/statistics.h"

/* The tree's levels are the event, the command, and then the frames from the outermost. */
struct profile {
	struct pl_sink sink;
	struct pl_buffer *folded, *flamegraph;
	struct pl_stream *stream;
	struct pl_call_tree tree;
	bool has_stacks;
};

static void add_frame(struct pl_call_path *path, const struct pl_frame *frame)
{
	const char *name = frame->symbol ?: frame->dso ?: "[unknown]";
	char bracketed[256];

	if (!frame->symbol && name[0] == '/') {
		g_snprintf(bracketed, sizeof(bracketed), "[%s]", strrchr(name, '/') + 1);
		name = bracketed;
	}
	pl_call_path_add(path, frame->is_kernel ? PL_CALL_KERNEL : PL_CALL_USER, name);
}

static bool add_item(struct pl_sink *sink, const struct pl_item *item, GError **error)
{
	struct profile *profile = pl_container_of(sink, struct profile, sink);
	const struct pl_sample *sample = &item->sample;
	size_t count;

	if (!pl_item_is_event(item))
		return true;

	const struct pl_frame *frames = pl_stacks_of_sample(profile->stream->stacks, sample, &count);
	struct pl_call_path path = pl_call_path_start(&profile->tree, sample->period ?: 1);

	profile->has_stacks |= pl_sample_has_stack(sample);
	pl_call_path_add(&path, PL_CALL_HEADING, sample->event->name);
	pl_call_path_add(&path, PL_CALL_HEADING, item->task->comm);
	while (count-- > 0)
		add_frame(&path, &frames[count]);
	return true;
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
static char *title_of(const struct pl_call_tree *tree, u32 top, const struct pl_summary *summary)
{
	u64 samples = pl_call_node(tree, PL_CALL_ROOT)->samples;
	GString *title = g_string_new(NULL);

	g_string_printf(title, "%" PRIu64 " sample%s", samples, samples == 1 ? "" : "s");
	if (top)
		g_string_append_printf(title, " of %s", pl_call_node(tree, top)->name->text);
	if (summary->lost)
		g_string_append_printf(title, "; %" PRIu64 " lost", summary->lost);
	for (guint i = 0; summary->statistics && i < summary->statistics->len; i++) {
		const struct pl_statistic *one = &g_array_index(summary->statistics, struct pl_statistic, i);

		if (one->kind != PL_STATISTIC_PROBE_HITS)
			g_string_append_printf(title, "; %s: %" PRIu64, pl_statistic_kind_name(one->kind), one->count);
	}
	return g_string_free(title, false);
}

static bool finish(struct pl_sink *sink, const struct pl_summary *summary, GError **error)
{
	struct profile *profile = pl_container_of(sink, struct profile, sink);
	struct pl_call_tree *tree = &profile->tree;
	const struct pl_call_node *root = pl_call_node(tree, PL_CALL_ROOT);

	if (root->samples && !profile->has_stacks)
		pl_note(profile->stream->notes, "these samples have no stacks; record them with -g");
	if (tree->cut)
		pl_note(profile->stream->notes,
			"there are too many different stacks, so those of %" PRIu64
			" samples end early; narrow the report with --time or --filter",
			tree->cut);
	pl_call_tree_link(tree);
	pl_call_tree_weigh(tree);

	/* Samples of different events must not add up, so the event is a frame unless there is only one. */
	u32 top = pl_call_node(tree, root->first_child)->next_sibling ? PL_CALL_ROOT : root->first_child;

	if (profile->flamegraph) {
		g_autofree char *title = title_of(tree, top, summary);

		pl_put_flamegraph(profile->flamegraph, tree, top, title);
		if (!pl_buffer_flush(profile->flamegraph, error))
			return false;
	}
	if (profile->folded)
		put_folded(profile->folded, tree, top);
	if (!profile->folded)
		return true;
	return pl_buffer_flush(profile->folded, error);
}

static void free_profile(struct pl_sink *sink)
{
	struct profile *profile = pl_container_of(sink, struct profile, sink);

	pl_call_tree_clear(&profile->tree);
	g_free(profile);
}

struct pl_sink *pl_report_stacks_new(struct pl_buffer *folded, struct pl_buffer *flamegraph, struct pl_stream *stream)
{
	struct profile *profile = g_new(struct profile, 1);

	*profile = (struct profile){
		.sink = { .item = add_item, .finish = finish, .free = free_profile },
		.folded = folded,
		.flamegraph = flamegraph,
		.stream = stream,
	};
	pl_call_tree_init(&profile->tree);
	return &profile->sink;
}
