/*
 * Files that the binary carries: "include/..." for scripts, "NAME.o" from bpf/NAME.bpf.c, the toolbox as
 * "examples/NAME.c" and "examples/NAME.o", and "doctor/NAME.o" from bpf/doctor/NAME.c.
 */
#pragma once

#include <stddef.h>

/* Where the embedded files appear to be, to clang and in line numbers. No such directory exists. */
#define PL_VIRTUAL_ROOT "/probelet"
#define PL_HEADER_DIRECTORY PL_VIRTUAL_ROOT "/include"
#define PL_EXAMPLE_DIRECTORY PL_VIRTUAL_ROOT "/examples"

struct pl_embedded {
	const char *name;
	const char *data; /* followed by a NUL */
	size_t size;
};

/* Ends with an entry that has no name. */
extern const struct pl_embedded pl_embedded_files[];

/* Changes when any file under "include/" does. */
extern const char pl_embedded_headers_digest[];

/* NULL when there is no such file. */
const struct pl_embedded *pl_embedded_find(const char *name);
