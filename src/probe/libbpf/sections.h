/* What the section of a libbpf program says of its place, before any kind has looked for that. */
#pragma once

#include "object/probe.h"

/* Programs at the same place in one family can stand in for each other. */
enum pl_family {
	PL_FAMILY_TRACEPOINT,
	PL_FAMILY_KERNEL_FUNCTION,
	PL_FAMILY_USER,
	PL_FAMILY_SAMPLED,
};

struct pl_section_kind {
	const char *name;
	enum pl_family family;
	/* How the kernel runs it. Of two ways to one place, the lower is the cheaper. */
	int way;
	bool is_return;
	const char *place_form; /* for messages */
};

/* NULL for a section that is not of a tracing kind. */
const struct pl_section_kind *pl_section_kind_of(const struct pl_probe *probe);
/* These take a probe that has such a kind. */
bool pl_probe_has_place(const struct pl_probe *probe);
/* The same text for all the ways to one place of the kernel. The caller frees it. */
char *pl_probe_kernel_place(const struct pl_probe *probe);
/* Whether its hits are always about the task that is on the CPU. */
bool pl_probe_fires_in_own_task(const struct pl_probe *probe);
