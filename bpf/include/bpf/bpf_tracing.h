/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* libbpf's header, and what it has gained since 1.1. */
#pragma once
#pragma clang system_header

#include <bpf/bpf_helpers.h>
#include_next <bpf/bpf_tracing.h>

#ifndef BPF_UPROBE
#define BPF_UPROBE BPF_KPROBE
#define BPF_URETPROBE BPF_KRETPROBE
#endif

/* libbpf 1.1 stops at five arguments. x86-64 passes six in registers, and arm64 eight; a system call has six. */
#ifndef PT_REGS_PARM6

#ifdef __TARGET_ARCH_arm64
#define PL__PARM6 regs[5]
#define PT_REGS_PARM7(registers) (__PT_REGS_CAST(registers)->regs[6])
#define PT_REGS_PARM8(registers) (__PT_REGS_CAST(registers)->regs[7])
#define PT_REGS_PARM7_CORE(registers) BPF_CORE_READ(__PT_REGS_CAST(registers), regs[6])
#define PT_REGS_PARM8_CORE(registers) BPF_CORE_READ(__PT_REGS_CAST(registers), regs[7])
#else
#define PL__PARM6 r9
#endif

#define PT_REGS_PARM6(registers) (__PT_REGS_CAST(registers)->PL__PARM6)
#define PT_REGS_PARM6_CORE(registers) BPF_CORE_READ(__PT_REGS_CAST(registers), PL__PARM6)
#define PT_REGS_PARM6_SYSCALL PT_REGS_PARM6
#define PT_REGS_PARM6_CORE_SYSCALL PT_REGS_PARM6_CORE

/* BPF_KPROBE and BPF_KSYSCALL pick one of these by the number of their arguments. */
#define ___bpf_kprobe_args6(first, ...) ___bpf_kprobe_args5(__VA_ARGS__), (void *)PT_REGS_PARM6(ctx)
#define ___bpf_kprobe_args7(first, ...) ___bpf_kprobe_args6(__VA_ARGS__), (void *)PT_REGS_PARM7(ctx)
#define ___bpf_kprobe_args8(first, ...) ___bpf_kprobe_args7(__VA_ARGS__), (void *)PT_REGS_PARM8(ctx)
#define ___bpf_syscall_args6(first, ...) ___bpf_syscall_args5(__VA_ARGS__), (void *)PT_REGS_PARM6_SYSCALL(regs)
#define ___bpf_syswrap_args6(first, ...) ___bpf_syswrap_args5(__VA_ARGS__), (void *)PT_REGS_PARM6_CORE_SYSCALL(regs)

#endif

/* On arm64 the return address is in a register. An older libbpf reads the memory that it points to. */
#ifdef __TARGET_ARCH_arm64
#undef BPF_KPROBE_READ_RET_IP
#define BPF_KPROBE_READ_RET_IP(address, registers) ((address) = PT_REGS_RET(registers))
#endif
