/* The instructions of the running kernel that a request stands for. */
#pragma once

#include "probe/kernel/functions.h"
#include "probe/kernel/kprobe_link.h"
#include "probe/kernel/kprobe_request.h"
#include "symbols/places.h"

#define PL_MAX_KERNEL_PLACES 4096

struct pl_kernel_place {
	struct pl_kprobe_point point;
	bool is_entry; /* the calling convention holds */
	bool is_clone;
	bool is_ambiguous;     /* another function has the same name */
	struct pl_place debug; /* in the vmlinux; zero without one */
};

/* An array of at least one struct pl_kernel_place. */
GArray *pl_kprobe_places(const struct pl_kprobe_request *request, struct pl_kernel_functions *functions,
			 struct pl_notes *notes, GError **error);
