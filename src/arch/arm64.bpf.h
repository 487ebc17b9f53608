/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* See arch.bpf.h. */
#pragma once

#define PL__ARCH_SYMBOL pl_built_for_arm64
#define PL__ARCH_USER_REGISTERS struct user_pt_regs
#define PL__ARCH_PARM6 regs[5]
#define PL__ARCH_PARM7 regs[6]
#define PL__ARCH_PARM8 regs[7]
#define PL__ARCH_SYSCALL_PREFIX "__arm64_sys_"
#define PL__ARCH_IP 32
#define PL__ARCH_SP 31
#define PL__ARCH_GOROUTINE 28
#define PL__ARCH_LINK_REGISTER 30
#define PL__ARCH_UNTAGGED(address) ((address) & ((1ULL << 56) - 1))
#define PL__ARCH_CODE_ADDRESS_MASK ((1ULL << 48) - 1)
#define PL__ARCH_FIRST_OF_SYSCALL(registers, is_compat) (&(registers)->orig_x0)

#define PL__ARCH_REGISTER_TYPES                          \
	struct user_pt_regs {                            \
		__u64 regs[31], sp, pc, pstate;          \
	};                                               \
	struct pt_regs {                                 \
		__u64 regs[31], sp, pc, pstate, orig_x0; \
	}
