/*
 * A site's wrapper is the code around its body. Before the body, it checks the target and fetches the arguments. After
 * it, it records the hit if the site has an event for that.
 */
#pragma once

#include "link/link.h"
#include "link/linker.h"

struct pl_wrapper {
	const struct pl_site *site;
	struct pl_site_counters *counters;
	struct pl_caller caller;
	enum pl_admission admission;
	struct pl_asm *code;
	pl_label skip;	     /* the wrapper's end */
	pl_label unreadable; /* as in struct pl_fetch_context */
	/* Stack slots. */
	s16 context;
	s16 record; /* the same slot, unless the site makes a record to stand in for the context */
	s16 abi;    /* in a dispatcher: holds PL_SYSCALL_NATIVE or PL_SYSCALL_COMPAT. Else 0 */
	s16 hit;    /* the struct of the site's hit event, or 0 */
};

/* Which hits the site's check lets through. */
enum pl_admission pl_admission_of(const struct pl_link_input *input);

/* For the @index-th input of @linked, whose entry keeps its context in the slot @context. It adds no code. */
void pl_wrapper_init(struct pl_wrapper *wrapper, struct pl_linked *linked, const struct pl_link_input *input,
		     guint index, s16 context);
void pl_wrapper_check(const struct pl_wrapper *wrapper);
/* Adds everything after the check. A site with a finish leaves the program; any other goes on to what is added next. */
bool pl_wrapper_run(struct pl_wrapper *wrapper, GError **error);
