/*
 * The folder of a CTF trace, which appears whole or not at all. Its files have no names until it is published, so a
 * killed writer leaves nothing behind. Only an empty folder or another converted trace is ever replaced.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define PL_CTF_METADATA "metadata"
#define PL_CTF_STREAM_PREFIX "perf_stream_"

struct pl_ctf_folder;

/* Changes nothing that is at @path. @mode is that of the files. */
struct pl_ctf_folder *pl_ctf_folder_open(const char *path, mode_t mode, bool replace, GError **error);
const char *pl_ctf_folder_path(const struct pl_ctf_folder *folder);
/* Returns a descriptor that the folder owns, or -1. */
int pl_ctf_folder_add(struct pl_ctf_folder *folder, const char *name, GError **error);
bool pl_ctf_folder_publish(struct pl_ctf_folder *folder, GError **error);
/* Discards a folder that was not published. */
void pl_ctf_folder_free(struct pl_ctf_folder *folder);

typedef struct pl_ctf_folder pl_ctf_folder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_ctf_folder, pl_ctf_folder_free)
