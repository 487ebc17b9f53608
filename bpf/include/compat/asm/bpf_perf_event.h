#pragma once

#include <asm/ptrace.h>

#ifdef __TARGET_ARCH_x86
typedef struct pt_regs bpf_user_pt_regs_t;
#else
typedef struct user_pt_regs bpf_user_pt_regs_t;
#endif
