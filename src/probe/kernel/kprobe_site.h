/* A site in the kernel's functions: how it fetches its arguments, and how it is attached. */
#pragma once

#include "bpf/link_pool.h"
#include "probe/kernel/prototype.h"
#include "probe/kernel/kprobe_missed.h"
#include "probe/kernel/kprobe_places.h"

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
	/* Private. */
	struct pl_kprobe_misses missed;
	struct pl_link_pool *pool; /* the single kprobes of all sites */
};

/* A site with no points yet, whose ->data is a struct pl_kprobe_site. It is named after @means, or NULL for kprobes. */
struct pl_site *pl_kprobe_site_add(const struct pl_kprobe_request *request, struct pl_kernel_functions *functions,
				   const char *means, const char *place);
/* The same, with one place. */
struct pl_site *pl_kprobe_site_add_at(const struct pl_kprobe_request *request, struct pl_kernel_functions *functions,
				      const struct pl_kernel_place *place, const char *means);
bool pl_kprobe_site_attach(struct pl_probe_env *env, struct pl_site *site, GError **error);
struct pl_misses pl_kprobe_site_missed(const struct pl_site *site);
