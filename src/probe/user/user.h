/* What the kinds that probe user code share: finding the file, checking the places in it, and making sites. */
#pragma once

#include "probe/args/prologue.h"
#include "values/variable.h"

#define PL_USER_MAX_ARGUMENTS 12
#define PL_USER_MAX_PLACES 4096

/* A site's data. Places whose arguments are fetched alike share one site. */
struct pl_user_site {
	struct pl_binary *binary;
	char *place;	/* the last part of the site's name */
	GArray *probes; /* struct pl_uprobe */
	bool is_glob;
	bool is_confined, roots_only; /* it is attached to the targets' processes alone */
	pl_site_code_fn fetch;	      /* the kind's; NULL passes the context alone */
	u32 count;
	struct pl_location locations[PL_USER_MAX_ARGUMENTS];
	GArray *parts; /* after those, for a probe that names variables: see probe/user/variables.h */
	/* For a section of perf's */
	struct pl_prologue prologue;
	u32 ordinal; /* of its function, among those that the section matches */
};

/* How a macro's body gets its arguments at one place. */
struct pl_user_fetch {
	const struct pl_location *locations; /* of those that go by position */
	u32 count;
	GArray *parts; /* of the variables that it names, or NULL */
	/* As in struct pl_call_site. */
	bool is_late;
	struct pl_location entry_sp;
};

/* A probe as it is resolved in one file. */
struct pl_user_probe {
	struct pl_probe_env *env;
	struct pl_probe *probe;
	struct pl_binary *binary;
	const char *function; /* by which the file "*" is found; may be NULL */
	bool is_return;
	bool is_glob;
	enum pl_call_role role; /* of the sites that are made next */
	u32 plan_number;	/* of the place that is added next, if the probe captures */
	u32 tail_flags;		/* of the same: what its struct pl_call_place says of tail calls */
	/* pl_user_resolve() sets these. */
	u32 owner;
	bool has_multi_links, has_sessions, is_confined;
};

typedef bool (*pl_user_resolve_fn)(struct pl_user_probe *user, void *data, GError **error);

/* Calls @resolve for each file that @name means to the targets, whose mount namespaces and libraries may differ. */
bool pl_user_resolve(struct pl_user_probe *user, const char *name, pl_user_resolve_fn resolve, void *data,
		     GError **error);

/*
 * The places that @wanted names: its function, source, line, offset and inlines. Those where the probe would give wrong
 * answers or do harm are refused, or left out with a note. An array of struct pl_place, never empty.
 */
GArray *pl_user_places(struct pl_user_probe *user, const struct pl_section *wanted, GError **error);

/* The types of the file at hand. They last as long as the set-up. */
struct pl_source_types *pl_user_types(const struct pl_user_probe *user);
/* Where a site in the present role finds what the stack pointer was when the call of @place's function began. */
struct pl_location pl_user_entry_sp(const struct pl_user_probe *user, const struct pl_place *place);

/* For messages: the symbol that holds @place. */
const char *pl_user_holder(const struct pl_user_probe *user, const struct pl_place *place);

/* A site without instructions yet. */
struct pl_site *pl_user_site_add(const struct pl_user_probe *user, const char *kind, const char *place);
/* The probe's site of that @place that does this @fetch, made if there is none. */
struct pl_site *pl_user_site_with(const struct pl_user_probe *user, const char *kind, const char *place,
				  const struct pl_user_fetch *fetch);
/* The same where all arguments go by position. */
struct pl_site *pl_user_site_for(const struct pl_user_probe *user, const char *kind, const char *place,
				 const struct pl_location *locations, u32 count);
/* The probe's site in the role of follower, made if there is none. */
struct pl_site *pl_user_follower(const struct pl_user_probe *user);
/* @semaphore is an address too, or 0. @function names the match of a glob in a note, and may be NULL. */
bool pl_user_site_add_instruction(struct pl_site *site, u64 address, u64 semaphore, u64 cookie, const char *function,
				  GError **error);

bool pl_user_probes_file(struct pl_probe_env *env, const char *path);
