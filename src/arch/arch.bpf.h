/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What BPF code knows of the architecture. Scripts get this through probelet's headers, perhaps beside a vmlinux.h of
 * their own, so it has only macros. Each architecture's file defines:
 *
 * - PL__ARCH_SYMBOL: the symbol by which probelet knows what an object was built for
 * - PL__ARCH_REGISTER_TYPES: struct pt_regs and its kin, for a script that has no vmlinux.h
 * - PL__ARCH_USER_REGISTERS: the type that a perf_event program's context starts with
 * - PL__ARCH_PARM6: the member of that struct with the sixth argument; also PARM7 and PARM8, if there are such
 * - PL__ARCH_SYSCALL_PREFIX: what the kernel's functions for system calls start with
 * - PL__ARCH_FIRST_OF_SYSCALL(registers, is_compat): where a struct pt_regs keeps the first argument during a call
 * - PL__ARCH_IP, PL__ARCH_SP: the instruction and stack pointers, as indexes into the struct's words
 * - PL__ARCH_GOROUTINE: the same for the register in which Go keeps the current goroutine
 * - PL__ARCH_UNTAGGED(address): a user address without the bits that the CPU ignores
 * - PL__ARCH_LINK_REGISTER: the same for the register that gets a return address, if there is one
 * - PL__ARCH_CODE_ADDRESS_MASK: with that, what removes pointer authentication from it
 */
#pragma once

#if defined(__TARGET_ARCH_x86)
#include <arch/x86_64.bpf.h>
#elif defined(__TARGET_ARCH_arm64)
#include <arch/arm64.bpf.h>
#else
#error "define __TARGET_ARCH_ for an architecture that probelet supports"
#endif
