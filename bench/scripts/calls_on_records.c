/* calls.c, on the hook that SYSCALL_ENTER gets where raw tracepoints can be preempted. */
#include <probelet.h>
#include <asm/unistd.h>

EVENT(call) {
	int of;
};

TRACEPOINT(raw_syscalls, sys_enter)
{
	if (args->id == __NR_getpgid)
		emit(call, .of = args->args[0]);
}
