/*
 * The scripts of a run. Adding one compiles it, sets its parameters, resolves its probes to sites, has libbpf create
 * its maps, and adds its events to the catalog. No probe's program is loaded yet: that is live/bpf/programs.h.
 */
#pragma once

#include "instance/instance.h"
#include "live/config.h"
#include "probe/env.h"

struct pl_script_set {
	const struct pl_live_config *config;
	struct pl_codegen *codegen;
	struct pl_probe_env *env;
	GPtrArray *instances;		  /* struct pl_instance */
	GArray *outputs;		  /* struct pl_named_channel: the bpf-output events of the command line */
	GPtrArray *dumps;		  /* struct pl_map_dump: the maps to print */
	struct pl_asm *keep_all;	  /* the body of a tracepoint that is only copied */
	struct pl_early_map *early_rings; /* may be NULL */
};

void pl_script_set_init(struct pl_script_set *set, const struct pl_live_config *config, struct pl_codegen *codegen,
			struct pl_probe_env *env);
void pl_script_set_clear(struct pl_script_set *set);

/* Whether @spec needs BPF: a script, a probe, a bpf-output event, or a tracepoint that has a @filter. */
bool pl_script_set_takes(const struct pl_event_spec *spec, const struct pl_filter *filter);
/* Adds such an event. @filter may be NULL. */
bool pl_script_set_add(struct pl_script_set *set, const struct pl_event_spec *spec, const struct pl_filter *filter,
		       GError **error);
/* Adds a script that holds sample filters. Returns its struct pl_probe list, whose sites are loaded with the rest. */
const GPtrArray *pl_script_set_add_filter(struct pl_script_set *set, const struct pl_event_spec *spec, GError **error);
/*
 * Adds the object that the binary carries as @file, with events called "@system:NAME" and of PL_ROLE_TRACE. Its probes
 * on every system call run outermost, for the calls that @selected has (probe/syscall.h).
 */
struct pl_script *pl_script_set_add_builtin(struct pl_script_set *set, const char *file, const char *system,
					    const u8 *selected, GError **error);
/* Adds bpf/wall.bpf.c, whose events have stacks with or without -g. */
struct pl_script *pl_script_set_add_wall(struct pl_script_set *set, GError **error);
/* After the last of those: does what had to wait until the whole command line was known. */
bool pl_script_set_complete(struct pl_script_set *set, GError **error);

/* After that: fails if @path is one of the scripts, or a file that they probe. */
bool pl_script_set_check_output(const struct pl_script_set *set, const char *path, GError **error);

/* The site that copies @event's records, when it is a tracepoint of the command line. Else NULL. */
struct pl_site *pl_script_set_recorder(const struct pl_script_set *set, const struct pl_event *event);

/* The script's parameters with their types, defaults and help, as lines of text. It needs no BPF rights. */
char *pl_script_describe(const struct pl_live_config *config, const struct pl_event_spec *spec, struct pl_notes *notes,
			 GError **error);
