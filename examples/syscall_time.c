/*
 * System call latency: how often each call was made, and how long it took.
 *
 * Instead of: syscount
 */
#include <probelet.h>

TIMER(call);
STATS(nanoseconds, as_syscall);
HIST(all_nanoseconds);

SYSCALL_ENTER(any)
{
	timer_start(call);
}

SYSCALL_EXIT(any)
{
	s64 took = timer_stop(call);

	if (took < 0)
		return;
	stats_add(nanoseconds, current_syscall(), took);
	hist_add(all_nanoseconds, took);
}
