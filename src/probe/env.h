/* What a probe kind may know of the running kernel and of the run. */
#pragma once

#include <signal.h>

#include "bpf/preemption.h"
#include "model/type.h"

struct pl_tracefs;

struct pl_probe_env {
	/* The creator sets these, and they must outlive the environment. */
	struct pl_tracefs *tracefs;
	struct pl_types *types; /* the catalog's */
	struct pl_notes *notes;
	const GArray *pids;  /* pid_t: the -p and -t targets, whose mount namespace and mappings matter; may be empty */
	const char *command; /* the target's, or NULL */
	pid_t command_pid;   /* from the attaching on */
	bool all_tasks;
	bool roots_only; /* for the script that is being resolved: descendants are no targets */
	bool allow_unsafe;
	const volatile sig_atomic_t *stop; /* may be NULL; non-zero asks slow set-up to end early */

	/* From pl_probe_env_prepare() on. */
	bool is_prepared;
	struct pl_preemption preemption;
	/* Raw tracepoints would miss hits here, so perf's tracepoints, which cannot be preempted, stand in for them. */
	bool avoids_raw_tracepoints;
	GArray *stray_semaphores;   /* NULL, or see probe/user/semaphore.h. The creator frees it */
	u32 call_owners;	    /* how many probes follow calls: see struct pl_call_site */
	bool misses_new_processes;  /* a user probe is confined to targets that were not expected to start any */
	u32 dispatched_tracepoints; /* see probe/args/syscall_record.h */

	/* These take much memory, and last only until pl_probe_env_end_setup(). */
	struct btf *kernel_btf;
	GData *shared; /* for what a kind reads only once, such as kallsyms: g_datalist_set_data_full() */
	GThread *warm_up;
	GThread *btf_reader; /* gives @kernel_btf */
};

/* Reads the kernel's types at the first call. */
const struct btf *pl_probe_env_kernel_btf(struct pl_probe_env *env, GError **error);
/* Optional, before a long wait: checks the rights, and starts the slow part of pl_probe_env_prepare() in a thread. */
bool pl_probe_env_begin(struct pl_probe_env *env, GError **error);
/* Before the first probe is resolved: checks the rights, and finds out what the kernel preempts. May be repeated. */
bool pl_probe_env_prepare(struct pl_probe_env *env, GError **error);
/* The same for a run that can do without BPF. False where this process or this kernel cannot have it. */
bool pl_probe_env_try(struct pl_probe_env *env);
/* The table called @name in @shared, made at its first use. It owns its keys, which are strings. */
GHashTable *pl_probe_env_table(struct pl_probe_env *env, const char *name);
/* Once everything is attached, or set-up has failed. May be repeated. */
void pl_probe_env_end_setup(struct pl_probe_env *env);

static inline bool pl_probe_env_interrupted(const struct pl_probe_env *env)
{
	return env->stop && *env->stop;
}
