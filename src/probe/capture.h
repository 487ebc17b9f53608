/*
 * A probe that has no script. Each function that it matches becomes an event whose fields are that function's
 * variables, and each place gets a plan that fills it. A place's cookie has the number of its plan.
 */
#pragma once

#include "model/catalog.h"
#include "probe/env.h"
#include "probe/site.h"
#include "values/shape.h"

struct pl_captured_event {
	char *name;
	struct pl_shape *shape;
	u32 function; /* where calls are only counted: the number of its name, among those of the whole run */
};

struct pl_plan {
	u32 number;
	const struct pl_captured_event *event;
	GArray *steps; /* struct pl_step */
};

/* What the command line asks of such a probe, and the events that it has made. */
struct pl_capture_request {
	const char *system; /* what the events' names start with */
	const char *name;   /* NULL, or the whole name that a term has given them */
	enum pl_role role;  /* with PL_ROLE_CALL and PL_ROLE_RETURN, the records have a struct pl_call_place */
	struct pl_shape_limits limits;
	bool only_counts; /* the calls that take @min_duration, in the kernel. Its events have no fields, and are not
			     sent */
	u64 min_duration;
	const struct pl_catalog *catalog; /* whose names are taken */
	/* Optional, for a call's entry: the request of its return, which has been resolved, and whose functions it
	 * keeps to. */
	const struct pl_capture_request *returns;

	GPtrArray *events;  /* struct pl_captured_event */
	u32 tid_offset;	    /* in the kernel's task */
	GHashTable *places; /* the caller's own key for each place that has a plan */
	u32 numbers;	    /* given so far */
};

struct pl_capture_request *pl_capture_request_new(struct pl_capture_request wanted);
void pl_capture_request_free(struct pl_capture_request *request);

/*
 * Whether @request is to have the place that the caller knows as @key. A call whose return cannot be seen would stay
 * open for ever, and one that two globs match would be seen twice.
 */
bool pl_capture_claim(struct pl_probe_env *env, const struct pl_capture_request *request, const char *key);

/* One place, as a probe kind describes it. */
struct pl_captured_place {
	char *function;
	GArray *variables; /* struct pl_variable */
	/* Set by pl_capture_places(). */
	const struct pl_captured_event *event;
	u32 number;
};

/* An empty array of those, which owns their first two members. */
GArray *pl_captured_places_new(void);
/* Gives each of @places a number and an event. Those of one function that have the same variables share the event. */
void pl_capture_places(struct pl_probe_env *env, struct pl_capture_request *request, GArray *places);

/* Where a site finds the variables of a place. */
struct pl_plan_source {
	const GArray *variables;     /* as the place has them, but perhaps elsewhere */
	struct pl_location entry_sp; /* in user code: the stack pointer as it was at the call's entry */
	bool in_kernel, in_go;
	u32 place_flags; /* for a struct pl_call_place */
};

/* Does nothing if @site has a plan for that place already. */
void pl_site_add_plan(struct pl_site *site, const struct pl_captured_place *place, const struct pl_plan_source *source);
/* The registers that the site's plan of that @number reads, as pl_register_bit() has them. 0 if it has no such plan. */
u64 pl_site_plan_registers(const struct pl_site *site, u32 number);
