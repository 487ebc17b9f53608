/* print()'s formats. The kernel sends the arguments, and after them the text of each %s; user space does the rest. */
#pragma once

#include "base/buffer.h"

#define PL_PRINT_MAX_STRING 4096

struct pl_print_piece {
	char *literal;	  /* what comes before the conversion */
	char *conversion; /* for the C library; NULL in the last piece */
	char letter;	  /* '*' for the length of a %.*s, which has no conversion */
	u8 bits;	  /* of the argument that count */
};

struct pl_print_format {
	struct pl_print_piece *pieces;
	u32 argument_count;
};

/* @wide has a bit for each 64-bit argument, the lowest for the last. */
struct pl_print_format *pl_print_format_new(const char *text, u32 argument_count, u64 wide, GError **error);
void pl_print_format_free(struct pl_print_format *format);

/* Appends the text, without a newline at its end. @data is as the kernel sent it. */
/* Returns whether an argument holds a line break. */
bool pl_print_format_apply(const struct pl_print_format *format, const u8 *data, struct pl_buffer *out);
