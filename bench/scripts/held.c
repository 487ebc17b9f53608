#include <probelet.h>

PARAM(u64, each, 100, "How many events a hold has");

EVENT(call) {
	int of;
};

u64 held;

SYSCALL_ENTER(getpgid, int pid)
{
	if (!held)
		hold_events();
	emit(call, .of = pid);
	if (++held == each) {
		held = 0;
		drop_events();
	}
}
