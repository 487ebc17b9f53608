/*
 * The "syscalls" tracepoints, whose records a program sometimes has to make for itself:
 * - Newer kernels list strings and buffers in them, such as __filename_val, but add those only after BPF has run.
 * - Some kernels let their programs be preempted, and then skip hits. The system call dispatcher runs those instead.
 */
#pragma once

#include "probe/probe.h"

struct pl_syscall_record_use {
	bool needs_strings;
	bool needs_real_context; /* such as for a tail call: the site must stay on the tracepoint itself */
	bool wants_dispatcher;	 /* also where the kernel does not call for it */
};

/* Each brings functions of its own to the dispatcher, and the kernel allows a program 256. */
#define PL_MAX_DISPATCHED_TRACEPOINTS 48

/* Whether @field names one of those strings or buffers. */
bool pl_syscall_record_is_string(const char *field);
/* Whether the dispatcher can make the very record that the tracepoint @name has, whose layout is @fields. */
bool pl_syscall_record_is_exact(const char *name, const struct pl_type *fields);
/* Adapts @site, which is on the tracepoint syscalls:@name, where this kernel calls for it. It may add a site. */
bool pl_syscall_record_adapt(struct pl_probe_env *env, struct pl_site *site, const char *name, const char *format,
			     struct pl_syscall_record_use use, GError **error);
/* For a probe that has one site, at the entry of the call @name: brings in the strings that it reads, if the kernel
 * can. */
void pl_syscall_record_fault_in(struct pl_probe_env *env, struct pl_probe *probe, const char *name);
