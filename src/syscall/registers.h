/* Where this machine's kernel keeps a system call's number and arguments, in the user's struct pt_regs. */
#pragma once

#include "bpf/asm.h"

#if defined(__x86_64__)
#define PL_SYSCALL_NUMBER_OFFSET 120			    /* orig_ax */
#define PL_NATIVE_ARGUMENT_OFFSETS 112, 104, 96, 56, 72, 64 /* di, si, dx, r10, r8, r9 */
#define PL_COMPAT_ARGUMENT_OFFSETS 40, 88, 96, 104, 112, 32 /* bx, cx, dx, si, di, bp */
#elif defined(__aarch64__)
#define PL_SYSCALL_NUMBER_OFFSET 280			  /* syscallno */
#define PL_NATIVE_ARGUMENT_OFFSETS 272, 8, 16, 24, 32, 40 /* orig_x0, x1 to x5 */
#define PL_COMPAT_ARGUMENT_OFFSETS PL_NATIVE_ARGUMENT_OFFSETS
#endif

/* In the records of raw_syscalls:sys_enter and sys_exit. */
#define PL_SYSCALL_RECORD_NUMBER 8
#define PL_SYSCALL_RECORD_RESULT 16

/*
 * @context is such a record, or else the arguments of sys_enter(registers, number) or sys_exit(registers, result). The
 * kernel uses only 32 bits of the number.
 */
static inline void pl_syscall_load_number(struct pl_asm *code, u8 reg, u8 context, bool at_exit, bool is_record)
{
	if (is_record) {
		pl_asm_load(code, 4, reg, context, PL_SYSCALL_RECORD_NUMBER);
	} else if (at_exit) {
		pl_asm_load(code, 8, reg, context, 0);
		pl_asm_load(code, 4, reg, reg, PL_SYSCALL_NUMBER_OFFSET);
	} else {
		pl_asm_load(code, 8, reg, context, 8);
		pl_asm_raw(code, BPF_ALU | BPF_MOV | BPF_X, reg, reg, 0, 0);
	}
}
