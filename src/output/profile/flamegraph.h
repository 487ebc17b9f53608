/* Draws a call tree as one SVG file, which needs nothing else. Without its script it is still the whole picture. */
#pragma once

#include "base/buffer.h"
#include "output/profile/call_tree.h"

/* @top is the node that stands for all samples. */
void pl_put_flamegraph(struct pl_buffer *out, const struct pl_call_tree *tree, u32 top, const char *title);
