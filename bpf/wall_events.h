/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What wall.bpf.c and user space agree on. Recordings hold these numbers, so a new one goes at the end of its list. */
#pragma once

/* Why a thread is blocked. "unknown" is for a wait whose start was not recorded. */
#define PL_WAIT_REASONS(X)  \
	X(OTHER, other)     \
	X(DISK, disk)       \
	X(LOCK, lock)       \
	X(PIPE, pipe)       \
	X(SOCKET, socket)   \
	X(CHILD, child)     \
	X(SLEEP, sleep)     \
	X(POLL, poll)       \
	X(SIGNAL, signal)   \
	X(DEVICE, device)   \
	X(STOPPED, stopped) \
	X(UNKNOWN, unknown)

/* What made a thread runnable. A "target" or an "outsider" is a thread, and "fork" is the one that created it. */
#define PL_WAKER_KINDS(X)     \
	X(NONE, none)         \
	X(TARGET, target)     \
	X(OUTSIDER, outsider) \
	X(FORK, fork)         \
	X(TIMER, timer)       \
	X(NETWORK, network)   \
	X(INTERRUPT, interrupt)

/* The run's target. Only of processes are all the threads known that were there when it began. */
#define PL_WALL_SCOPES(X)       \
	X(COMMAND, command)     \
	X(PROCESSES, processes) \
	X(THREADS, threads)     \
	X(MACHINE, machine)

#define PL_WAIT_ENUMERATOR(upper, lower) PL_WAIT_##upper,
#define PL_WAKER_ENUMERATOR(upper, lower) PL_WAKER_##upper,
#define PL_WALL_SCOPE_ENUMERATOR(upper, lower) PL_WALL_OF_##upper,

enum pl_wait_reason {
	PL_WAIT_REASONS(PL_WAIT_ENUMERATOR) PL_WAIT_REASON_COUNT
};
enum pl_waker_kind {
	PL_WAKER_KINDS(PL_WAKER_ENUMERATOR) PL_WAKER_KIND_COUNT
};
enum pl_wall_scope {
	PL_WALL_SCOPES(PL_WALL_SCOPE_ENUMERATOR)
};

#define PL_WALL_CALLS 512
/* In place of a reason: it depends on the kind of file that the call's first argument names. */
#define PL_WAIT_BY_DESCRIPTOR 0xff

struct pl_wall_setup {
	unsigned char reasons[2][PL_WALL_CALLS]; /* of a wait in each system call: the native ones, then the 32-bit */
	unsigned int scope;
};
