/*
 * A flight recorder: saves the system calls that led up to a slow one.
 *
 *     probelet record --flight 4M -e flight -o slow.data -p PID
 */
#include <probelet.h>

PARAM(u64, min_ms, 100, "Take a snapshot when a call takes at least this many milliseconds");

EVENT(call) {
	as_syscall name;
	s64 result;
	as_duration took;
};

TIMER(in_call);

SYSCALL_ENTER(any)
{
	timer_start(in_call);
}

SYSCALL_EXIT(any, long result)
{
	s64 took = timer_stop(in_call);

	if (took < 0)
		return;
	emit(call, .name = current_syscall(), .result = result, .took = took);
	if (took >= min_ms * 1000000)
		snapshot();
}
