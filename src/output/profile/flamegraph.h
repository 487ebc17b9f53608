/* Draws a call tree as one SVG file, which needs nothing else. Without its script it is still the whole picture. */
#pragma once

#include "base/buffer.h"
#include "output/profile/call_tree.h"

struct pl_flamegraph {
	const struct pl_call_tree *tree;
	u32 top; /* the node that stands for all samples */
	const char *title;
	const char *unit; /* of the weights; NULL for samples */
	const double
		*old_shares; /* optional: by node, the share of its event that it had before. It decides the colour */
};

void pl_put_flamegraph(struct pl_buffer *out, const struct pl_flamegraph *graph);
