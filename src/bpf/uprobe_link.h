/*
 * Attaches a program to places in a file. The probes last as long as their descriptors: nothing is defined in tracefs.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* BPF_TRACE_UPROBE_MULTI, which headers older than Linux 6.6 lack. */
#define PL_ATTACH_UPROBE_MULTI 48
/* BPF_TRACE_UPROBE_SESSION, of Linux 6.13: the program runs at the place and, if it then returns 0, at the return. */
#define PL_ATTACH_UPROBE_SESSION 57

/* The first two are offsets in the file. */
struct pl_uprobe {
	u64 offset;
	u64 semaphore; /* a counter for the kernel to raise while the probe is there; 0 for none */
	u64 cookie;
};

struct pl_uprobe_request {
	int program, file;
	u32 attach_type; /* one of the two above, which the program was loaded for; or 0 */
	bool is_return;
	pid_t pid; /* the only process to get the breakpoints; 0 for every one that maps the file */
};

/* A link, or -1 with errno set. Without an attach type, @count must be 1. */
int pl_uprobe_attach(const struct pl_uprobe_request *request, const struct pl_uprobe *probes, u32 count,
		     GError **error);
/* Whether that errno says that the kernel cannot probe one of the instructions. */
bool pl_uprobe_is_bad_instruction(int errnum);

/* Whether the kernel has links of @attach_type. One holds many probes, which then come and go much faster. */
bool pl_uprobe_has(u32 attach_type);
/* Whether the pid of such a link stands for a process. At first, it stood for one thread. */
bool pl_uprobe_multi_takes_process(void);
