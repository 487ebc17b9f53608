/*
 * Probe kinds. A kind claims a script's programs by their section, resolves each to sites, generates the code that
 * fetches a site's arguments, and attaches it. The target check, emit() and the rest are the wrapper's
 * (link/wrapper.h). The file NAME.c here that defines pl_probe_NAME is listed by the build.
 */
#pragma once

#include <signal.h>

#include "bpf/preemption.h"
#include "object/site.h"

struct pl_tracefs;

/* What a kind may ask of the session. */
struct pl_probe_env {
	const struct btf *kernel_btf;
	struct pl_preemption preemption;
	/* Raw tracepoints would miss hits here, so perf's tracepoints, which cannot be preempted, stand in for them. */
	bool avoids_raw_tracepoints;
	u32 dispatched_tracepoints; /* see syscall_record.h */
	struct pl_tracefs *tracefs;
	struct pl_types *types; /* the catalog's */
	struct pl_notes *notes;
	const GArray *pids; /* pid_t: the -p and -t targets, whose mount namespace and mappings matter; may be empty */
	pid_t command;	    /* the held-back child, once it exists */
	bool all_tasks;
	const volatile sig_atomic_t *stop; /* may be NULL; non-zero asks slow set-up to end early */
	GData *shared; /* for what a kind reads only once, such as kallsyms: g_datalist_set_data_full() */
};

/* Hits that never reached a site's body. */
struct pl_misses {
	u64 skipped; /* that CPU was busy with another tracing program */
	u64 crowded; /* too many calls were in progress at once */
};

struct pl_probe_ops {
	/* No two kinds claim the same probe. */
	bool (*claims)(const struct pl_probe *probe);
	/* Adds at least one site with pl_site_add(), or fails. Nothing is loaded or attached yet. */
	bool (*resolve)(struct pl_probe_env *env, struct pl_probe *probe, GError **error);
	/*
	 * Attaches site->program_fd, and hands every descriptor that keeps it so to pl_site_keep().
	 * It is not called for a site that has ->syscall, ->timer_ns or ->unattached.
	 */
	bool (*attach)(struct pl_probe_env *env, struct pl_site *site, GError **error);
	/* Optional: hits that the kernel dropped, beyond the program's recursion misses. Called before detaching. */
	struct pl_misses (*missed)(const struct pl_site *site);
};
