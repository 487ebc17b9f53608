/*
 * The files that clang sees but that are on no disk: the embedded headers, and generated ones. Each is a memfd that
 * an overlay maps to a path under PL_VIRTUAL_ROOT, so nothing is left behind however the process ends.
 */
#pragma once

#include "base/embedded.h"
#include "base/error.h"

/* Of a script that is in no file. */
#define PL_TEXT_PATH PL_VIRTUAL_ROOT "/script.c"

struct pl_headers {
	GHashTable *files; /* descriptors by path */
	int overlay;
};

struct pl_headers *pl_headers_new(GError **error);
void pl_headers_free(struct pl_headers *headers);

/* Adds or replaces the file at @path. */
bool pl_headers_put(struct pl_headers *headers, const char *path, const char *text, GError **error);
/* Appends the clang options that make the files visible, and the descriptors that clang must inherit for them. */
bool pl_headers_expose(struct pl_headers *headers, GPtrArray *arguments, GArray *descriptors, GError **error);

/* A new memfd, or -1. */
int pl_memory_file(const char *text, GError **error);

typedef struct pl_headers pl_headers;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_headers, pl_headers_free)
