/*
 * Attaches a program to places in a file. The probes are in every process that maps the file, and last as long as
 * their descriptors: nothing is defined in tracefs.
 */
#pragma once

#include "base/error.h"

/* BPF_TRACE_UPROBE_MULTI, which headers older than Linux 6.6 lack. */
#define PL_ATTACH_UPROBE_MULTI 48

/* The first two are offsets in the file. */
struct pl_uprobe {
	u64 offset;
	u64 semaphore; /* a counter for the kernel to raise while the probe is there; 0 for none */
	u64 cookie;
};

/* A link, or -1. */
int pl_uprobe_attach(int program, int file, const struct pl_uprobe *probe, bool is_return, GError **error);

/* Whether one link can hold many probes, which then come and go much faster. */
bool pl_uprobe_has_multi(void);
/* For a program that was loaded for PL_ATTACH_UPROBE_MULTI. */
int pl_uprobe_attach_multi(int program, int file, const struct pl_uprobe *probes, u32 count, bool is_return,
			   GError **error);
