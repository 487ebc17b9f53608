/* The events of kprobe:FUNCTION and kretprobe:FUNCTION, whose fields have the types of the kernel's BTF. */
#pragma once

#include "probe/kernel/kprobe_site.h"

/* Leaves the entries among @places, an array of struct pl_kernel_place. Only those have a prototype. */
bool pl_kprobe_keep_entries(const struct pl_kprobe_request *request, GArray *places, struct pl_notes *notes,
			    GError **error);
/* Gives the probe's sites, which have all their points, a plan for each of @places. */
void pl_kprobe_capture(const struct pl_kprobe_request *request, struct pl_probe_env *env,
		       struct pl_kernel_functions *functions, const GArray *places);
/* Leaves out the places that pl_capture_claim() refuses, which may be all. */
void pl_kprobe_keep_claimed(const struct pl_kprobe_request *request, struct pl_probe_env *env, GArray *places);
