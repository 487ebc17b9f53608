/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The scripts of this directory are what "probelet doctor" runs on src/cli/doctor_workload.c. Each probe sends an event
 * of its own, and a trial passes when all of a script's events arrive.
 */
#pragma once

#include <probelet.h>

#define SIGN(name)          \
	EVENT(name) {       \
		int thread; \
	}
#define SEND(name) emit(name, .thread = current_tid())

/* The kernel's function behind a system call. Few programs call getpgid(), so a probe there slows nobody. */
#define CALL_PREFIX PL__ARCH_SYSCALL_PREFIX
