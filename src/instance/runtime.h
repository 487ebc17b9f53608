/* Loads bpf/runtime.bpf.c: the rings, the target set, and the routines that generated code uses. */
#pragma once

#include "object/script.h"
#include "routines/routines.h"

#include "runtime/shared.h"

struct pl_tracefs;

/* What follows forks or execs: a program on the raw tracepoint, and perhaps its twin on perf's. -1 for none. */
struct pl_task_hook {
	int raw, twin;
};

struct pl_runtime_sizes {
	u32 roots;
	u32 stacks;
	u32 calls;
	u32 counted_functions;
	bool copies_stacks;
	bool has_memo;			  /* a copied stack can get an id */
	struct pl_early_map *early_rings; /* may be NULL */
};

struct pl_runtime {
	struct pl_runtime_config config;
	struct pl_runtime_sizes sizes;
	struct pl_script *script;
	struct pl_routines routines;
	struct pl_runtime_state *state;
	const struct btf *kernel_btf;
	struct pl_tracefs *tracefs;
	GArray *fds; /* int: the hooks' programs and links */
	struct pl_task_hook forks, execs;
};

/* Starts to create rings for a later pl_runtime_new(), which uses them if their size is right. */
struct pl_early_map *pl_runtime_early_rings(u32 size, u32 count);
/*
 * Fills in @config's kernel layout. @tracefs is NULL, unless the hooks are to get twins.
 * It and @kernel_btf must live until pl_runtime_mark_tasks() has been called.
 */
struct pl_runtime *pl_runtime_new(const struct pl_runtime_config *config, const struct pl_runtime_sizes *sizes,
				  const struct btf *kernel_btf, struct pl_tracefs *tracefs, GError **error);
void pl_runtime_free(struct pl_runtime *runtime);
/* Maps the values of the array @name, or gives NULL. The caller unmaps them. */
void *pl_runtime_share(const struct pl_runtime *runtime, const char *name, size_t size, GError **error);
