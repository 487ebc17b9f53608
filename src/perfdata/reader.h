/*
 * Reads any perf.data as a source: file or pipe mode, compressed or not, from either byte order. Memory does not grow
 * with the file. One that was cut gives every whole record and a note; a damaged one gives those and then an error.
 */
#pragma once

#include "stream/source.h"

/* "-" is standard input. The source owns its catalog. */
struct pl_source *pl_perfdata_open(const char *path, struct pl_notes *notes, GError **error);
/* The same for a descriptor, which it takes over. @name is for messages. */
struct pl_source *pl_perfdata_open_fd(int fd, const char *name, struct pl_notes *notes, GError **error);
