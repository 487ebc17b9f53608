/* The table in which current_probe() finds a system call's name. */
#pragma once

#include "probe/syscall.h"

#define PL_CALL_NAME_SIZE 32

struct pl_call_names {
	char names[2][PL_SYSCALL_SLOTS][PL_CALL_NAME_SIZE]; /* the native calls, and then the 32-bit ones */
};

struct pl_call_names *pl_call_names_new(void);
