/*
 * The kernel's tracing file system. A handle finds it at its first use: where it is mounted, or else through a
 * detached mount that nobody else sees and that goes away with the handle.
 */
#pragma once

#include "base/error.h"

struct pl_tracefs;

struct pl_tracefs *pl_tracefs_new(void);
void pl_tracefs_free(struct pl_tracefs *tracefs);

typedef struct pl_tracefs pl_tracefs;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_tracefs, pl_tracefs_free)

/* @path counts from the root of tracefs, as "events/header_page" does. */
char *pl_tracefs_read(struct pl_tracefs *tracefs, const char *path, GError **error);

/* An unknown tracepoint is a usage error that gives the nearest names. */
char *pl_tracefs_format(struct pl_tracefs *tracefs, const char *system, const char *name, GError **error);
bool pl_tracefs_id(struct pl_tracefs *tracefs, const char *system, const char *name, u32 *id, GError **error);

/* Every tracepoint as "system:name", sorted. The handle owns the list. */
const GPtrArray *pl_tracefs_list(struct pl_tracefs *tracefs, GError **error);
/* A new list of those that match two shell patterns. No match is an error, as for an unknown name. */
GPtrArray *pl_tracefs_glob(struct pl_tracefs *tracefs, const char *system, const char *name, GError **error);
