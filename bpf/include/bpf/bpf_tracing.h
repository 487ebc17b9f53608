/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* libbpf's header, and what it has gained since 1.1. */
#pragma once
#pragma clang system_header

#include <arch/arch.bpf.h>
#include <bpf/bpf_helpers.h>
#include_next <bpf/bpf_tracing.h>

#ifndef BPF_UPROBE
#define BPF_UPROBE BPF_KPROBE
#define BPF_URETPROBE BPF_KRETPROBE
#endif

/* libbpf 1.1 stops at five arguments. A function may have six or eight in registers, and a system call has six. */
#ifndef PT_REGS_PARM6

#ifdef PL__ARCH_PARM8
#define PT_REGS_PARM7(registers) (__PT_REGS_CAST(registers)->PL__ARCH_PARM7)
#define PT_REGS_PARM8(registers) (__PT_REGS_CAST(registers)->PL__ARCH_PARM8)
#define PT_REGS_PARM7_CORE(registers) BPF_CORE_READ(__PT_REGS_CAST(registers), PL__ARCH_PARM7)
#define PT_REGS_PARM8_CORE(registers) BPF_CORE_READ(__PT_REGS_CAST(registers), PL__ARCH_PARM8)
#endif

#define PT_REGS_PARM6(registers) (__PT_REGS_CAST(registers)->PL__ARCH_PARM6)
#define PT_REGS_PARM6_CORE(registers) BPF_CORE_READ(__PT_REGS_CAST(registers), PL__ARCH_PARM6)
#define PT_REGS_PARM6_SYSCALL PT_REGS_PARM6
#define PT_REGS_PARM6_CORE_SYSCALL PT_REGS_PARM6_CORE

/* BPF_KPROBE and BPF_KSYSCALL pick one of these by the number of their arguments. */
#define ___bpf_kprobe_args6(first, ...) ___bpf_kprobe_args5(__VA_ARGS__), (void *)PT_REGS_PARM6(ctx)
#define ___bpf_kprobe_args7(first, ...) ___bpf_kprobe_args6(__VA_ARGS__), (void *)PT_REGS_PARM7(ctx)
#define ___bpf_kprobe_args8(first, ...) ___bpf_kprobe_args7(__VA_ARGS__), (void *)PT_REGS_PARM8(ctx)
#define ___bpf_syscall_args6(first, ...) ___bpf_syscall_args5(__VA_ARGS__), (void *)PT_REGS_PARM6_SYSCALL(regs)
#define ___bpf_syswrap_args6(first, ...) ___bpf_syswrap_args5(__VA_ARGS__), (void *)PT_REGS_PARM6_CORE_SYSCALL(regs)

#endif

/* Where the return address is in a register, an older libbpf wrongly reads the memory that it points to. */
#ifdef PL__ARCH_LINK_REGISTER
#undef BPF_KPROBE_READ_RET_IP
#define BPF_KPROBE_READ_RET_IP(address, registers) ((address) = PT_REGS_RET(registers))
#endif
