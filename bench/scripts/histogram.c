#include <probelet.h>

HIST(pids);

SYSCALL_ENTER(getpgid, int pid)
{
	hist_add(pids, pid);
}
