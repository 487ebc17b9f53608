/*
 * Keeps a copy, by build id, of each file that a live process maps and that this process could not find again by its
 * path: those of another mount namespace, and deleted ones. Reading the recording later finds them there.
 */
#pragma once

#include "model/record.h"

struct pl_build_id_cache;

struct pl_build_id_cache *pl_build_id_cache_new(struct pl_notes *notes);
/* Writes the copies. Until then the files are only held open, so that the recording is not held up. */
void pl_build_id_cache_finish(struct pl_build_id_cache *cache);
/* Takes items of every kind. */
void pl_build_id_cache_update(struct pl_build_id_cache *cache, const struct pl_item *item);

/* The caller frees it. */
char *pl_build_id_cache_path(const struct pl_build_id *id);
