/* Keeps the names of generated code with a recording, since a JIT compiler's files are soon gone. */
#pragma once

#include "base/cursor.h"
#include "model/record.h"
#include "perfdata/format.h"

struct pl_jit_keeper;

struct pl_jit_keeper *pl_jit_keeper_new(struct pl_notes *notes);
void pl_jit_keeper_free(struct pl_jit_keeper *keeper);
/* For each record of a live run that is no sample. */
void pl_jit_keeper_see(struct pl_jit_keeper *keeper, const struct pl_item *item);
/* Appends the body of PL_FEATURE_JIT_MAPS for a file that ends now, and forgets the processes that have ended. */
void pl_jit_keeper_put(struct pl_jit_keeper *keeper, struct pl_buffer *out);

/* That body, from and to a table like pl_catalog's. */
void pl_jit_maps_put(struct pl_buffer *out, GHashTable *maps);
void pl_jit_maps_take(struct pl_cursor *body, GHashTable *maps);
