/*
 * Keeps a copy, by build id, of each file that a live process maps and that this process could not find again by its
 * path: those of another mount namespace, and deleted ones. Reading the recording later finds them there.
 */
#pragma once

#include "model/record.h"

#define PL_KEPT_FILE_LIMIT (1 << 30)

struct pl_keeper;

struct pl_keeper *pl_keeper_new(struct pl_notes *notes);
/* Writes the copies. Until then the files are only held open, so that the recording is not held up. */
void pl_keeper_finish(struct pl_keeper *keeper);
/* Takes items of every kind. */
void pl_keeper_see(struct pl_keeper *keeper, const struct pl_item *item);

/* The caller frees it. */
char *pl_kept_file_path(const struct pl_build_id *id);
