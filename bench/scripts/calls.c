#include <probelet.h>

EVENT(call) {
	int of;
};

SYSCALL_ENTER(getpgid, int pid)
{
	emit(call, .of = pid);
}
