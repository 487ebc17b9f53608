#include "output/profile/flamegraph.h"

#include <math.h>

#include "base/escape.h"
#include "output/profile/labels.h"

#define ROW_HEIGHT 18
#define HEAD_HEIGHT 60
/* A frame with less than this part of all samples is left out, which bounds the size of the file. */
#define SMALLEST_SHARE 10000
/* In percent of the width. The script has the same figure. */
#define NARROWEST_LABELLED 1.5

static const char style[] = "text { font: 12px ui-monospace, monospace; fill: #111; }\n"
			    "#title { font: bold 15px sans-serif; }\n"
			    "#frames svg, #reset { cursor: pointer; }\n"
			    "#frames rect { stroke: white; stroke-width: .6; }\n"
			    "#frames svg:hover rect { stroke: black; stroke-width: 2; }\n"
			    "#reset { fill: #05c; text-decoration: underline; }\n"
			    ".narrow text, .hidden, #frames .hidden { display: none; }\n"
			    ".caller { opacity: .55; }\n"
			    ".match rect { fill: #e879f9; }\n"
			    "input { box-sizing: border-box; width: 100%; font: 13px sans-serif; }\n";

/* Names reach it only through textContent, so none is ever parsed as markup or run. */
static const char script[] =
	"const byId = id => document.getElementById(id);\n"
	"const frames = new Map([...byId('frames').children].map(box => [box, {\n"
	"  box, name: box.querySelector('text').textContent, y: +box.getAttribute('y'),\n"
	"  start: +box.dataset.start, samples: +box.dataset.samples,\n"
	"}]));\n"
	"const [all] = frames.values();\n"
	"function zoom(to) {\n"
	"  for (const {box, start, samples, y} of frames.values()) {\n"
	"    const left = Math.max(start, to.start), right = Math.min(start + samples, to.start + to.samples);\n"
	"    const width = 100 * Math.max(right - left, 0) / to.samples;\n"
	"    box.setAttribute('x', 100 * (left - to.start) / to.samples + '%');\n"
	"    box.setAttribute('width', width + '%');\n"
	"    box.classList.toggle('hidden', width == 0);\n"
	"    box.classList.toggle('narrow', width < 1.5);\n"
	"    box.classList.toggle('caller', y > to.y);\n"
	"  }\n"
	"  byId('reset').classList.toggle('hidden', to == all);\n"
	"}\n"
	"function search(text) {\n"
	"  let pattern = null, matched = 0, end = 0;\n"
	"  try { pattern = new RegExp(text); } catch {}\n"
	"  for (const {box, name, start, samples} of frames.values()) {\n"
	"    const matches = text != '' && box != all.box && (name.includes(text) || !!pattern?.test(name));\n"
	"    box.classList.toggle('match', matches);\n"
	"    if (matches && start >= end) {\n"
	"      matched += samples;\n"
	"      end = start + samples;\n"
	"    }\n"
	"  }\n"
	"  byId('matched').textContent = text && `matched ${(100 * matched / all.samples).toFixed(2)}%`;\n"
	"}\n"
	"const frameOf = event => frames.get(event.target.closest('svg'));\n"
	"byId('frames').addEventListener('click', event => zoom(frameOf(event) ?? all));\n"
	"byId('frames').addEventListener('mouseover', event => {\n"
	"  byId('details').textContent = frameOf(event)?.box.querySelector('title').textContent ?? '';\n"
	"});\n"
	"byId('reset').addEventListener('click', () => zoom(all));\n"
	"byId('search').addEventListener('input', event => search(event.target.value));\n"
	"addEventListener('scroll', () => byId('head').setAttribute('transform', `translate(0 ${scrollY})`));\n"
	"addEventListener('load', () => scrollTo(0, document.documentElement.height.baseVal.value));\n"
	"addEventListener('keydown', event => {\n"
	"  if (event.key == 'Escape') {\n"
	"    search(byId('search').value = '');\n"
	"    zoom(all);\n"
	"  } else if (event.key == 'f' && (event.ctrlKey || event.metaKey)) {\n"
	"    event.preventDefault();\n"
	"    byId('search').focus({preventScroll: true});\n"
	"  }\n"
	"});\n";

static void put_xml(struct pl_buffer *out, const char *text)
{
	g_autofree char *printable = pl_escaped(text);
	g_autoptr(GString) allowed = g_string_new(printable);

	/* XML has no way to write these two. */
	g_string_replace(allowed, "\ufffe", "\ufffd", 0);
	g_string_replace(allowed, "\uffff", "\ufffd", 0);

	g_autofree char *markup = g_markup_escape_text(allowed->str, -1);

	pl_put_text(out, markup);
}

static void put_number(struct pl_buffer *out, const char *format, double number)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	pl_put_text(out, g_ascii_formatd(text, sizeof(text), format, number));
}

static void put_percent(struct pl_buffer *out, const char *format, double percent)
{
	put_number(out, format, percent);
	pl_put_char(out, '%');
}

/* Warm for user code, green for Python and blue for the kernel's. A name keeps its shade from one graph to the next. */
static void put_colour(struct pl_buffer *out, enum pl_call_kind kind, const char *name)
{
	u32 shade = g_str_hash(name) * 2654435761U >> 24;

	if (kind == PL_CALL_HEADING)
		pl_put_text(out, "#d8d8d8");
	else if (kind == PL_CALL_KERNEL)
		pl_put_format(out, "#%02x%02xf0", 120 + shade / 6, 180 + shade / 8);
	else if (kind == PL_CALL_PYTHON)
		pl_put_format(out, "#%02x%02x78", 130 + shade / 6, 205 + shade / 8);
	else
		pl_put_format(out, "#fa%02x%02x", 140 + shade / 3, 80 + shade % 32);
}

/*
 * Red for a share that has grown, and blue for one that has shrunk. A change of a fifth of all samples is the deepest.
 */
static void put_change_colour(struct pl_buffer *out, double change)
{
	u32 pale = 240 - (u32)(150 * sqrt(MIN(5 * fabs(change), 1)));

	pl_put_format(out, change > 0 ? "#f0%02x%02x" : "#%02x%02xf0", pale, pale);
}

/* How much the node's share of its event has grown. */
static double change_of(const struct pl_flamegraph *graph, u32 index)
{
	const struct pl_call_node *node = pl_call_node(graph->tree, index), *event = node;

	while (event->parent != PL_CALL_ROOT)
		event = pl_call_node(graph->tree, event->parent);
	return node->period / event->period - graph->old_shares[index];
}

/* Each frame is an svg element of its own, which clips its label. */
static void put_frame(struct pl_buffer *out, const struct pl_flamegraph *graph, u32 index, double start, u32 y)
{
	const struct pl_call_node *node = pl_call_node(graph->tree, index),
				  *top = pl_call_node(graph->tree, graph->top);
	const char *name = node == top ? "all" : node->name->text;
	g_autofree char *amount = pl_amount_text(node->samples, node->period, graph->unit);
	double share = 100 * node->weight / top->weight;

	pl_put_text(out, "<svg x=\"");
	put_percent(out, "%.4f", 100 * start / top->weight);
	pl_put_text(out, "\" width=\"");
	put_percent(out, "%.4f", share);
	pl_put_format(out, "\" y=\"%u\" height=\"%u\" data-start=\"", y, ROW_HEIGHT);
	put_number(out, "%.12g", start);
	pl_put_text(out, "\" data-samples=\"");
	put_number(out, "%.12g", node->weight);
	pl_put_format(out, "\"%s><title>", share < NARROWEST_LABELLED ? " class=\"narrow\"" : "");
	put_xml(out, name);
	pl_put_text(out, " (");
	put_xml(out, amount);
	pl_put_text(out, ", ");
	put_percent(out, "%.2f", share);
	if (graph->old_shares) {
		pl_put_text(out, ", ");
		put_number(out, "%+.2f", 100 * change_of(graph, index));
		pl_put_text(out, " points");
	}
	pl_put_text(out, ")</title><rect width=\"100%\" height=\"100%\" fill=\"");
	if (graph->old_shares)
		put_change_colour(out, change_of(graph, index));
	else
		put_colour(out, node == top ? PL_CALL_HEADING : node->name->kind, name);
	pl_put_text(out, "\"/><text x=\"3\" y=\"13\">");
	put_xml(out, name);
	pl_put_text(out, "</text></svg>\n");
}

static bool is_drawn(const struct pl_call_node *node, const struct pl_call_node *top)
{
	return node->samples && node->weight * SMALLEST_SHARE >= top->weight;
}

static u32 count_rows(const struct pl_call_tree *tree, u32 top)
{
	u32 index = top, depth = 0, rows = 1;

	do {
		bool drawn = is_drawn(pl_call_node(tree, index), pl_call_node(tree, top));

		rows = MAX(rows, drawn ? depth + 1 : 0);
		index = pl_call_tree_next(tree, index, drawn, &depth);
	} while (index != PL_CALL_ROOT);
	return rows;
}

static void put_frames(struct pl_buffer *out, const struct pl_flamegraph *graph, u32 rows)
{
	const struct pl_call_tree *tree = graph->tree;
	g_autofree double *starts = g_new0(double, rows + 1); /* of the next frame in each row */
	u32 index = graph->top, depth = 0;

	do {
		const struct pl_call_node *node = pl_call_node(tree, index);
		bool drawn = is_drawn(node, pl_call_node(tree, graph->top));

		if (drawn) {
			put_frame(out, graph, index, starts[depth], (rows - 1 - depth) * ROW_HEIGHT);
			starts[depth + 1] = starts[depth];
		}
		starts[depth] += node->weight;
		index = pl_call_tree_next(tree, index, drawn, &depth);
	} while (index != PL_CALL_ROOT);
}

static void put_head(struct pl_buffer *out, const char *title)
{
	pl_put_format(out, "<g id=\"head\">\n<rect width=\"100%%\" height=\"%u\" fill=\"white\"/>\n", HEAD_HEIGHT);
	pl_put_text(out, "<text id=\"title\" x=\"1%\" y=\"26\">");
	put_xml(out, title);
	pl_put_text(
		out,
		"</text>\n"
		"<text id=\"reset\" class=\"hidden\" x=\"60%\" y=\"26\" text-anchor=\"end\">Reset zoom</text>\n"
		"<text id=\"matched\" x=\"78%\" y=\"26\" text-anchor=\"end\"></text>\n"
		"<foreignObject x=\"79%\" y=\"10\" width=\"20%\" height=\"28\">"
		"<input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" type=\"search\" placeholder=\"Search\"/>"
		"</foreignObject>\n"
		"<text id=\"details\" x=\"1%\" y=\"50\"></text>\n"
		"</g>\n");
}

void pl_put_flamegraph(struct pl_buffer *out, const struct pl_flamegraph *graph)
{
	u32 rows = count_rows(graph->tree, graph->top);

	pl_put_format(out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n"
		      "<style>\n%s</style>\n"
		      "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
		      "<svg id=\"frames\" x=\"1%%\" y=\"%u\" width=\"98%%\" height=\"%u\">\n",
		      HEAD_HEIGHT + (rows + 1) * ROW_HEIGHT, style, HEAD_HEIGHT, rows * ROW_HEIGHT);
	put_frames(out, graph, rows);
	pl_put_text(out, "</svg>\n");
	put_head(out, graph->title);
	pl_put_format(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
}
