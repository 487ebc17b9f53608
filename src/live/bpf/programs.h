/*
 * The kernel programs of a run: one for each site, or for all the sites of a dispatcher. This links and loads them, and
 * applies their attach methods (probe/attachment.h). The calls come in the order in which they stand here.
 */
#pragma once

#include "link/link.h"
#include "live/config.h"
#include "probe/attachment.h"

struct pl_live_program {
	GArray *inputs;		  /* struct pl_link_input */
	GArray *counters;	  /* once linked: struct pl_site_counters, one for each input */
	struct pl_linked *linked; /* from then until all is attached */
	struct pl_attachment attachment;
};

struct pl_programs {
	const struct pl_live_config *config;
	struct pl_probe_env *env;
	GPtrArray *all; /* struct pl_live_program, in the order of attaching */
};

void pl_programs_init(struct pl_programs *programs, const struct pl_live_config *config, struct pl_probe_env *env);
/* Makes a program for every site of @instances. */
bool pl_programs_list(struct pl_programs *programs, const GPtrArray *instances, GError **error);
/* Needs the runtime. It decides how many counters there are, so create those afterwards. */
bool pl_programs_link(struct pl_programs *programs, GError **error);
bool pl_programs_load(struct pl_programs *programs, GError **error);
/* Fills the script's program arrays. */
bool pl_programs_link_tail_calls(const struct pl_programs *programs, const struct pl_script *script, GError **error);
bool pl_programs_attach(struct pl_programs *programs, GError **error);
void pl_programs_start(struct pl_programs *programs);
void pl_programs_poll(struct pl_programs *programs);
void pl_programs_stop(struct pl_programs *programs);
/* Detaches them. */
void pl_programs_clear(struct pl_programs *programs);

/* Whether it is loaded, and runs a probe's body. */
static inline bool pl_live_program_runs(const struct pl_live_program *program)
{
	const struct pl_site *site = program->attachment.site;

	return program->attachment.program_fd >= 0 && !site->runs_only_fetch &&
	       site->call.role != PL_CALL_ROLE_FOLLOWER;
}
