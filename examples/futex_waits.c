/*
 * Waits for a program's mutexes and condition variables, by lock and stack.
 *
 * Instead of: futexctn
 */
#include <probelet.h>
#include <errno.h>

enum {
	FUTEX_WAIT = 0,
	FUTEX_LOCK_PI = 6,
	FUTEX_WAIT_BITSET = 9,
	FUTEX_WAIT_REQUEUE_PI = 11,
	FUTEX_LOCK_PI2 = 13,
};

struct waiter {
	int pid;
	as_hex lock;
	as_stack stack;
};

STATS(waits, struct waiter, 16384);

static bool is_wait(int command)
{
	return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_WAIT_REQUEUE_PI ||
	       command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
}

/* A lock that is free never reaches the kernel. EAGAIN says that it came free before the thread slept. */
SYSCALL_TIME("futex, futex_time64", u64 lock, int operation)
{
	/* The higher bits are flags. */
	if (!is_wait(operation & 0x7f) || args->result == -EAGAIN)
		return;

	struct waiter waiter = { current_pid(), lock, user_stack() };

	stats_add(waits, waiter, args->took);
}
