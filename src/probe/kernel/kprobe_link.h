/* The kernel's three ways into one of its functions: a trampoline (fentry), a kprobe, and one link for many kprobes. */
#pragma once

#include "bpf/program.h"
#include "symbols/location.h"
#include "symbols/table.h"

/* BPF_TRACE_KPROBE_SESSION, which headers older than Linux 6.10 lack. */
#define PL_ATTACH_KPROBE_SESSION 56

struct btf;

struct pl_kprobe_point {
	const struct pl_symbol *symbol;
	u64 offset;
	u64 cookie;
};

/* Fails, saying what to do instead, where the kernel has no kprobes. */
bool pl_kprobes_check(GError **error);
/* Whether it has a link for many kprobes, of BPF_TRACE_KPROBE_MULTI or PL_ATTACH_KPROBE_SESSION. */
bool pl_kprobes_have_link(u32 attach_type);

/* These return a descriptor that keeps the program attached, or -1 with errno set. */
int pl_kprobe_link(const struct pl_kprobe_point *point, bool is_return, int program);
int pl_kprobe_link_multi(const GArray *points, u32 copies, bool is_return, int program, u32 attach_type);
/* How many @copies of one point that link needs, to follow the returns of some thousand calls at a time. */
u32 pl_kprobe_copies_for_returns(const struct btf *kernel_btf);
/* Says why pl_kprobe_link() gave @errnum for the probe @name. Returns false. */
bool pl_kprobe_fail(GError **error, int errnum, const char *name);

/* The kernel's descriptor for the BTF of @module, or -1. */
int pl_module_btf_open(const char *module);
/* 0 when the kernel takes a trampoline program that reads @count @locations from its context; else the errno. */
int pl_trampoline_try(const struct pl_program_attr *attr, const struct pl_location *locations, u32 count);
