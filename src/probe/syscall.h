/*
 * System call sites, which any kind may add. They all run inside one entry and one exit dispatcher, on the sys_enter
 * and sys_exit tracepoints: the raw ones, or perf's where those could be preempted. Their fetch starts with r6 as that
 * tracepoint's context, and r7 non-zero for a call of the 32-bit ABI.
 */
#pragma once

#include "probe/probe.h"

#define PL_SYSCALL_MAX_ARGUMENTS 6

/* A set of system calls has a byte for each number, and a last one for all other numbers. Its bits are the ABIs. */
#define PL_SYSCALL_SLOTS 513
#define PL_SYSCALL_NATIVE 1
#define PL_SYSCALL_COMPAT 2

/* Fails, with the nearest names, when no ABI of this machine has the call @name. */
struct pl_site *pl_syscall_site_add(const struct pl_probe_env *env, struct pl_probe *probe, const char *name,
				    bool at_exit, GError **error);
/* Makes a system call site of one that exists. */
void pl_syscall_site_dispatch(const struct pl_probe_env *env, struct pl_site *site, const char *name, bool at_exit);

/* These keep r6 to r9. The first stores the call's first @count arguments as a u64 array at @slot. */
void pl_syscall_fetch_arguments(const struct pl_site *site, struct pl_asm *code, s16 slot, u32 count);
/* Loads the call's number into @reg, from the context in the register @context. It calls no helper. */
void pl_syscall_fetch_number(const struct pl_site *site, struct pl_asm *code, u8 reg, u8 context);
/* At exit: loads the result into @reg. */
void pl_syscall_fetch_result(const struct pl_site *site, struct pl_asm *code, u8 reg);
/* Loads the kernel's pointer to the user's struct pt_regs into @reg. It can be read directly. */
void pl_syscall_fetch_registers(const struct pl_site *site, struct pl_asm *code, u8 reg);
