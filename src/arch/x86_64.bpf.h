/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* See arch.bpf.h. */
#pragma once

#define PL__ARCH_SYMBOL pl_built_for_x86
#define PL__ARCH_USER_REGISTERS struct pt_regs
#define PL__ARCH_PARM6 r9
#define PL__ARCH_SYSCALL_PREFIX "__x64_sys_"
#define PL__ARCH_IP 16
#define PL__ARCH_SP 19
#define PL__ARCH_GOROUTINE 1
#define PL__ARCH_UNTAGGED(address) (address)
#define PL__ARCH_CODE_ADDRESS_MASK (~0ULL)
#define PL__ARCH_FIRST_OF_SYSCALL(registers, is_compat) ((is_compat) ? &(registers)->bx : &(registers)->di)

/* Each register has the kernel's name (di) and user space's (rdi), since programs use both. */
#define PL__REGISTER(kernel_name, user_name)          \
	union {                                       \
		unsigned long kernel_name, user_name; \
	}

#define PL__ARCH_REGISTER_TYPES                   \
	struct pt_regs {                          \
		unsigned long r15, r14, r13, r12; \
		PL__REGISTER(bp, rbp);            \
		PL__REGISTER(bx, rbx);            \
		unsigned long r11, r10, r9, r8;   \
		PL__REGISTER(ax, rax);            \
		PL__REGISTER(cx, rcx);            \
		PL__REGISTER(dx, rdx);            \
		PL__REGISTER(si, rsi);            \
		PL__REGISTER(di, rdi);            \
		PL__REGISTER(orig_ax, orig_rax);  \
		PL__REGISTER(ip, rip);            \
		unsigned long cs;                 \
		PL__REGISTER(flags, eflags);      \
		PL__REGISTER(sp, rsp);            \
		unsigned long ss;                 \
	}
