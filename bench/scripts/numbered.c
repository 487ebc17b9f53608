/* Several events a call, so that the rate is not bounded by the system call's own cost. */
#include <probelet.h>

#define EVENTS_A_CALL 16

EVENT(tick) {
	u64 number;
};

SYSCALL_ENTER(getsid, int call)
{
	for (int i = 0; i < EVENTS_A_CALL; i++)
		emit(tick, .number = (u64)call * EVENTS_A_CALL + i);
}
