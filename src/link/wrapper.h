/*
 * Gives each site its wrapper: the target check and the fetch of its arguments before the body, and the recording of a
 * hit after it. All the system call sites of a session become one entry and one exit program.
 */
#pragma once

#include "instance/instance.h"

/* Counters, which are 0 where nothing is counted. */
struct pl_site_counters {
	u32 hits, nanoseconds;
	u32 crowded; /* hits that found every scratch slot taken */
};

struct pl_wrapped_site {
	struct pl_instance *instance;
	struct pl_site *site;
	const u8 *selected; /* the calls of a site on "*"; NULL for all */
	struct pl_site_counters counters;
};

/* A whole kernel program, which is ready to load once the counters exist. */
struct pl_wrapped {
	struct pl_asm *entry;
	GPtrArray *linkers;
	int table_fd;
};

struct pl_wrapped *pl_wrap_site(struct pl_wrapped_site *site, GError **error);
/* @sites are struct pl_wrapped_site, in the order that they run in. */
struct pl_wrapped *pl_wrap_syscalls(const GPtrArray *sites, bool at_exit, GError **error);
void pl_wrapped_free(struct pl_wrapped *wrapped);

typedef struct pl_wrapped pl_wrapped;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_wrapped, pl_wrapped_free)
