/* The linker's entry: it turns sites into one whole kernel program. */
#pragma once

#include "instance/instance.h"

struct pl_link_input {
	struct pl_instance *instance;
	const struct pl_site *site;
};

/* Numbers of counters, which are 0 where nothing is counted. */
struct pl_site_counters {
	u32 hits, nanoseconds;
	u32 crowded;					/* hits that found every scratch slot taken */
	u32 unreadable;					/* hits with an argument that could not be read */
	u32 opened_calls, closed_calls, unseen_returns; /* see enum pl_call_verdict */
	u32 pace;					/* the block of a struct pl_pace, in a site with traps */
};

/* The linker's result. It is ready to load once the counters exist. */
struct pl_linked {
	struct pl_asm *entry;
	GPtrArray *maps;    /* struct pl_private_map */
	GArray *counters;   /* struct pl_site_counters: one for each input, in their order */
	GPtrArray *linkers; /* they own the functions that @entry calls */
	/*
	 * For libbpf's sections, whose code may use up the kernel's limits by itself: the same program in a form that
	 * leaves it the whole stack and all frames, and adds little to verify. Else NULL. It shares @counters, and is
	 * loaded through pl_flatten(). It is second choice, because it limits how much one hit can send.
	 */
	struct pl_linked *lean;
	bool is_lean;
};

/* @inputs is one site, or all the system call sites of one dispatcher: struct pl_link_input. */
struct pl_linked *pl_link(const GArray *inputs, GError **error);
void pl_linked_free(struct pl_linked *linked);

typedef struct pl_linked pl_linked;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_linked, pl_linked_free)
