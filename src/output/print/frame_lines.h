/* The lines of text for the frames of stacks. Most frames come again and again, so their lines are kept. */
#pragma once

#include "output/print/printer.h"

struct pl_frame_lines;

struct pl_frame_lines *pl_frame_lines_new(void);
void pl_frame_lines_free(struct pl_frame_lines *cache);

/* As pl_print_stack_frame() and a line break, for each of @frames. */
void pl_frame_lines_print(struct pl_frame_lines *cache, struct pl_buffer *out, const struct pl_frame *frames,
			  size_t count);
