/* C declarations of the running kernel's types and tracepoints, for a script to include. */
#pragma once

#include "base/error.h"
#include "compile/dependencies.h"

#define PL_KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct btf;
struct pl_tracefs;

struct btf *pl_kernel_types_read(GError **error);
/* libbpf's writer of C declarations, appending to @text. */
struct btf_dump *pl_btf_dump_new(const struct btf *btf, GString *text);

/* Changes when the kernel's types may have. It does not read them. */
char *pl_kernel_types_identity(void);

/*
 * Appends the body of a vmlinux.h that holds only what the script of @dependencies can reach: the types that it names,
 * and those behind the members that it names. Clang needs longer for the whole of it than for everything else together.
 */
bool pl_kernel_types_declare(GString *header, const struct pl_dependencies *dependencies, GError **error);

/* What TRACEPOINT()'s args has, on one line: "{ char comm[16]; int pid; }". */
char *pl_tracepoint_fields(struct pl_tracefs *tracefs, const char *system, const char *name, GError **error);
/* The same for a probe's @target with globs or a list: the fields that all its tracepoints have alike. */
char *pl_tracepoints_common_fields(struct pl_tracefs *tracefs, const char *target, GError **error);
/* The struct behind TRACEPOINT()'s args, given its @tag: "pl_tp__SYSTEM__NAME". */
char *pl_tracepoint_declare(struct pl_tracefs *tracefs, const char *tag, GError **error);
