/*
 * The directory of a CTF trace, which appears whole or not at all. Its files have no names until it is published, so a
 * killed writer leaves nothing behind. Only an empty directory or another converted trace is ever replaced.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define PL_CTF_METADATA "metadata"
#define PL_CTF_STREAM_PREFIX "perf_stream_"

struct pl_ctf_directory;

/* Changes nothing that is at @path. @mode is that of the files. */
struct pl_ctf_directory *pl_ctf_directory_open(const char *path, mode_t mode, bool replace, GError **error);
const char *pl_ctf_directory_path(const struct pl_ctf_directory *directory);
/* Returns a descriptor that the directory owns, or -1. */
int pl_ctf_directory_add(struct pl_ctf_directory *directory, const char *name, GError **error);
bool pl_ctf_directory_publish(struct pl_ctf_directory *directory, GError **error);
/* Discards a directory that was not published. */
void pl_ctf_directory_free(struct pl_ctf_directory *directory);

typedef struct pl_ctf_directory pl_ctf_directory;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_ctf_directory, pl_ctf_directory_free)
