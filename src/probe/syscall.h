/*
 * System call sites, which any kind may add. They all run inside one entry and one exit dispatcher, on the sys_enter
 * and sys_exit tracepoints. Their fetch starts with r6 as that tracepoint's context, and r7 non-zero for a call of
 * the 32-bit ABI.
 */
#pragma once

#include "probe/probe.h"

#define PL_SYSCALL_MAX_ARGUMENTS 6

/* Fails, with the nearest names, when no ABI of this machine has the call @name. */
struct pl_site *pl_syscall_site_add(struct pl_probe *probe, const char *name, bool at_exit, GError **error);

/* These keep r6 to r9. The first stores the call's first @count arguments as a u64 array at @slot. */
void pl_syscall_fetch_arguments(struct pl_asm *code, s16 slot, u32 count);
/* At exit: loads the result into @reg. */
void pl_syscall_fetch_result(struct pl_asm *code, u8 reg);
/* Loads the kernel's pointer to the user's struct pt_regs into @reg. It can be read directly. */
void pl_syscall_fetch_registers(struct pl_asm *code, u8 reg);
