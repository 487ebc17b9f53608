/*
 * The latency of any kernel function.
 *
 * Instead of: funclatency
 */
#include <probelet.h>

PARAM(char[256], function, "", "The function to time");

TIMER(call);
HIST(nanoseconds);

KPROBE($function)
{
	timer_start(call);
}

KRETPROBE($function)
{
	s64 took = timer_stop(call);

	if (took >= 0)
		hist_add(nanoseconds, took);
}
