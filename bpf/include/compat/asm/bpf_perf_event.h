#pragma once

#include <asm/ptrace.h>

typedef PL__ARCH_USER_REGISTERS bpf_user_pt_regs_t;
