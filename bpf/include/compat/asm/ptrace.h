/* The saved registers. On x86-64 each has the kernel's name (di) and user space's (rdi), since programs use both. */
#pragma once

#include <linux/types.h>

#if defined(__VMLINUX_H__)
/* The kernel's own definition is in use. */
#elif defined(__TARGET_ARCH_x86)

#define PL_REGISTER(kernel_name, user_name)           \
	union {                                       \
		unsigned long kernel_name, user_name; \
	}

struct pt_regs {
	unsigned long r15, r14, r13, r12;
	PL_REGISTER(bp, rbp);
	PL_REGISTER(bx, rbx);
	unsigned long r11, r10, r9, r8;
	PL_REGISTER(ax, rax);
	PL_REGISTER(cx, rcx);
	PL_REGISTER(dx, rdx);
	PL_REGISTER(si, rsi);
	PL_REGISTER(di, rdi);
	PL_REGISTER(orig_ax, orig_rax);
	PL_REGISTER(ip, rip);
	unsigned long cs;
	PL_REGISTER(flags, eflags);
	PL_REGISTER(sp, rsp);
	unsigned long ss;
};

#undef PL_REGISTER

#else

struct user_pt_regs {
	__u64 regs[31], sp, pc, pstate;
};

struct pt_regs {
	__u64 regs[31], sp, pc, pstate, orig_x0;
};

#endif
