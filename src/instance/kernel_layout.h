/* Finds the offsets in the running kernel's structs and tracepoint records that bpf/runtime.bpf.c reads through. */
#pragma once

#include "kernel/tracefs.h"

#include "runtime/shared.h"

struct btf;

/* Without @tracefs, the offsets in records are left out. */
bool pl_kernel_layout_read(struct pl_kernel_layout *layout, const struct btf *btf, struct pl_tracefs *tracefs,
			   bool with_user_probes, GError **error);
