/* The features of a perf.data that describe its machine and its files, in both directions. */
#pragma once

#include "base/cursor.h"
#include "perfdata/format.h"

/* Appends the body of @feature. Returns false, with nothing appended, when it is not one of these or not known. */
bool pl_feature_put(struct pl_buffer *out, enum pl_feature feature, const struct pl_host *host);
/* Ignores any other feature. A damaged one leaves @body overrun. */
void pl_feature_take(struct pl_cursor *body, u64 feature, struct pl_host *host);

/* A table like pl_catalog's, as a row of PL_RECORD_BUILD_ID records. */
void pl_build_ids_put(struct pl_buffer *out, GHashTable *build_ids);
void pl_build_ids_take(struct pl_cursor *body, GHashTable *build_ids);
/* The body of one such record. */
void pl_build_id_take(struct pl_cursor *body, u16 misc, GHashTable *build_ids);

/* A string as features hold it. The caller frees the one that is taken. */
void pl_feature_put_string(struct pl_buffer *out, const char *text);
char *pl_feature_take_string(struct pl_cursor *cursor);
