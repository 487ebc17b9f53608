/* A site in the kernel's functions: its points, and how it fetches its arguments. */
#pragma once

#include "probe/kernel/kprobe_link.h"
#include "probe/kernel/kprobe_places.h"
#include "probe/kernel/prototype.h"

/* What the body gets. */
struct pl_kernel_arguments {
	u32 count;
	struct pl_location locations[PL_MAX_PARAMETERS];
};

struct pl_kprobe_site {
	enum pl_kprobe_style style;
	bool is_return;
	bool may_skip;	/* points that the kernel refuses, since the user did not name them */
	GArray *points; /* struct pl_kprobe_point */
	struct pl_kernel_arguments arguments;
	struct pl_prologue prologue;
	struct pl_kernel_functions *functions; /* until it is attached */
	int module_btf;			       /* what a trampoline in a module is loaded with, or -1 */
};

/*
 * A site with no points yet, whose ->data is a struct pl_kprobe_site. It is attached by
 * single kprobes. @hook starts its name: "fentry", "fexit", or NULL for a kprobe or kretprobe.
 */
struct pl_site *pl_kprobe_site_add(const struct pl_kprobe_request *request, struct pl_kernel_functions *functions,
				   const char *hook, const char *place);
/* The same, with one place. */
struct pl_site *pl_kprobe_site_add_at(const struct pl_kprobe_request *request, struct pl_kernel_functions *functions,
				      const struct pl_kernel_place *place, const char *hook);
/* Attaches the site by one link for all its points instead. */
void pl_kprobe_site_use_multi(struct pl_site *site);
