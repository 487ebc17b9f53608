/* What a live session is asked to do. All zero is a valid start. It must outlive the session, which only reads it. */
#pragma once

#include <signal.h>

#include "model/catalog.h"

enum pl_target_kind {
	PL_TARGET_ALL,	     /* everything but probelet itself */
	PL_TARGET_COMMAND,   /* the command and its descendants, from its exec on */
	PL_TARGET_PROCESSES, /* @ids and their descendants, present (pl_proc_family) and future */
	PL_TARGET_THREADS,   /* @ids only */
};

struct pl_target {
	enum pl_target_kind kind;
	char **command;	 /* NULL for none. Unless it is the target, it only times the run */
	GArray *ids;	 /* pid_t, as probelet's pid namespace has them. One may end at any moment */
	GArray *cpus;	 /* narrows any kind; NULL for all (kernel/cpus.h) */
	bool no_inherit; /* leave out descendants, and threads that start later */
	bool as_sudo_user;
	bool divert_output;   /* the command's standard output goes to standard error */
	bool ids_may_be_gone; /* they were found, not named, so a missing one is no error */
};

/* Defaults for the kernel's own events. An event's terms override them. */
struct pl_sampling {
	u64 frequency;
	u64 period;
	u64 sample_type; /* PERF_SAMPLE_ bits to add */
	enum pl_stack_method stack_method;
	u32 user_stack_size; /* with PL_STACK_BY_DWARF */
};

/* What a signal handler or another thread may ask of a running session. */
struct pl_live_requests {
	volatile sig_atomic_t stop;	     /* the signal's number */
	volatile sig_atomic_t command_knows; /* the stop came from the terminal, which told the command too */
	volatile sig_atomic_t snapshots;     /* only ever rises */
};

/* A long option that is none of the command's own, or only the start of one, and so may name a script's parameter. */
struct pl_loose_option {
	char *name;	   /* without the dashes in front */
	const char *value; /* NULL when none was given */
	char *refusal;	   /* the error if no script has the parameter; NULL for an abbreviation */
	const char *abbreviates;
};

struct pl_live_config {
	struct pl_target target;
	/* The child takes the command's name and calls pl_scripts_join(), so that its execve() is seen. */
	bool from_execve;
	bool owns_process;  /* so it may raise the process's limits; a library's caller does not expect that */
	const char *output; /* the file that the run will write, which must be none of its inputs; may be NULL */
	u64 timeout_ns;
	const struct pl_live_requests *requests; /* may be NULL */

	struct pl_sampling sampling;
	bool stacks;
	bool all_mappings; /* even if no event has an address to resolve */
	u64 ring_size;	   /* bytes for each CPU: a power of two, and a page at least; 0 for the default */

	GPtrArray *params;     /* "name=value"; may be NULL */
	GArray *loose_options; /* struct pl_loose_option; may be NULL */
	const char *clang_path;
	GPtrArray *clang_opts; /* each --clang-opt as it was given; may be NULL */
	u64 interval_ns;
	bool may_ask_for_maps; /* with pl_session_ask_for_maps() */
	bool is_redrawn;       /* the interval is that of --live */
	u64 top;
	bool counts_calls;     /* the kernel counts the calls of --calls, and sends no event for them */
	u64 min_call_duration; /* of those that it counts */
	bool map_dump;
	bool stats;
	bool verbose;
	bool dump_programs;
	bool show_printk;
	bool allow_unsafe;
};

/* Slow set-up, such as attaching many probes, asks this between its steps, and if so ends early without an error. */
static inline bool pl_live_interrupted(const struct pl_live_config *config)
{
	return config->requests && config->requests->stop;
}

static inline bool pl_live_command_knows(const struct pl_live_config *config)
{
	return config->requests && config->requests->command_knows;
}
