/* System calls that took long, each with the stack that made it. */
#include <probelet.h>

PARAM(u64, min_ms, 10, "Show calls that took at least this many milliseconds");

EVENT(slow) {
	as_syscall call;
	as_duration took;
	s64 result;
	as_stack stack;
};

TIMER(call);

SYSCALL_ENTER(any)
{
	timer_start(call);
}

SYSCALL_EXIT(any, long result)
{
	s64 took = timer_stop(call);

	if (took >= 0 && took >= min_ms * 1000000)
		emit(slow, .call = current_syscall(), .took = took, .result = result, .stack = user_stack());
}
