/* A probe is one handler of a script, as the object declares it. A probe kind (probe/probe.h) finds where it runs. */
#pragma once

#include "bpf/asm.h"

struct btf;
struct pl_capture_request;
struct pl_script;

struct pl_probe {
	struct pl_script *script;	    /* NULL for a tracepoint or a probe of the command line */
	struct pl_capture_request *capture; /* of such a probe: see probe/capture.h */
	const char *script_path;	    /* for messages */
	const struct btf *btf;		    /* the script's; may be NULL */
	const char *function;
	const char *section;	    /* with the place that a term has given it */
	const char *object_section; /* as the object has it */
	/* A probe macro's parts: "kprobe", 2, "vfs_read". @kind is NULL for any other section. */
	char *kind;
	u32 argument_count;
	const char *target;
	const char *sampled_event; /* the place that a term has given a SEC("perf_event") program, or NULL */
	bool any_task;
	bool is_listed; /* it is one name of a list. The others are probes of the same script and function */
	bool is_optional;
	bool is_absent;		 /* not to be had here, or left out */
	bool is_required;	 /* a term has asked for it, so it is never left out */
	bool may_be_lacking;	 /* a libbpf program in the kernel, where each version has other places */
	bool reads_strings;	 /* of a system call, at its entry */
	bool asks_name;		 /* with current_probe() */
	const char *moved_names; /* what follows PL_MOVED_TAG, or NULL */
	const char *variables;	 /* what follows PL_VARIABLES_TAG, or NULL */
	/* Whether the program loads through its context pointer, or lets it go where that cannot be seen. */
	bool reads_context;
	u32 used_arguments; /* of a macro's probe: a bit for each that the body may read */

	/* Set when the probe is resolved, before the script is loaded. */
	GPtrArray *sites;    /* struct pl_site (probe/site.h) */
	bool runs_in_reader; /* in probelet's own thread, which is never a target */
	/* The type of the placeholder that libbpf loads for it. A program array keeps the type of its first program. */
	enum bpf_prog_type placeholder_type;

	const struct pl_asm *body; /* once the script is loaded */
};

struct pl_probe *pl_probe_new(const char *script_path, const char *function);
/* Of a probe that is not resolved yet. */
struct pl_probe *pl_probe_copy(const struct pl_probe *probe);
void pl_probe_free(struct pl_probe *probe);

/* The rest of a plain section that is @kind, or starts with @kind and a slash. Else NULL. */
const char *pl_probe_section_target(const struct pl_probe *probe, const char *kind);
/* Whether @probe comes from the macro of that kind. */
bool pl_probe_is(const struct pl_probe *probe, const char *kind);
/* Whether its section is neither a macro's nor in perf's style. */
bool pl_probe_is_for_libbpf(const struct pl_probe *probe);
const char *pl_probe_licence(const struct pl_probe *probe);

/* Where it goes, as the user wrote that. */
static inline const char *pl_probe_place(const struct pl_probe *probe)
{
	return probe->target ?: probe->section;
}
