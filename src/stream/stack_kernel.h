/*
 * Names for kernel addresses. They come from the running kernel, and only as far as it is the one that was recorded:
 * the same build for its own code, and the same place in memory for a module's. Part of stack.h.
 */
#pragma once

#include "stream/stack.h"
#include "stream/tasks.h"

/* Starts with the first three set, and the rest zeroed. */
struct pl_kernel_names {
	const struct pl_catalog *catalog;
	const struct pl_tasks *tasks;
	struct pl_notes *notes;
	/* Private. */
	bool is_loaded;
	bool is_same_boot;
	u64 shift; /* from recorded addresses to the running kernel's */
	bool may_read_symbols;
	struct pl_kernel_text *text;	 /* from the cache, if it is there */
	struct pl_symbol_table *symbols; /* read for the first address that @text lacks */
	GHashTable *modules;		 /* a module's name to "[NAME]" */
};

/* Fills in @frame for the code at @address. */
void pl_kernel_names_resolve(struct pl_kernel_names *names, u64 address, struct pl_frame *frame);
void pl_kernel_names_clear(struct pl_kernel_names *names);

/* By its name and its kernel's release: the best guess where a recording has nothing surer. */
bool pl_host_is_this_one(const struct pl_host *host);
bool pl_kernel_is_recorded_build(const struct pl_catalog *catalog, const struct pl_tasks *tasks);
