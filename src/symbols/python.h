/* What probelet knows of CPython: how to tell it in a file, where its structs keep what, and how it writes lines. */
#pragma once

#include "symbols/binary.h"

#include "runtime/shared.h"

struct pl_python {
	u64 runtime;		  /* the address of _PyRuntime; 0 in a file that is no CPython */
	u64 loop_start, loop_end; /* of the function that runs bytecode */
	bool is_known;		  /* otherwise there is no layout */
	char version[sizeof("255.255 without the GIL")];
	struct pl_python_layout layout;
};

/* The binary must not be detached yet. */
struct pl_python pl_python_find(struct pl_binary *binary);

/* These take an object of which @size bytes are there, and give NULL for one that is not what it should be. */
char *pl_python_string(const struct pl_python_layout *layout, const u8 *object, size_t size);
GBytes *pl_python_bytes(const u8 *object, size_t size);

/* The line of the instruction with this @index, or 0. */
u32 pl_python_line(GBytes *line_table, s32 first_line, s64 index);
