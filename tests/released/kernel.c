#include <probelet.h>

EVENT(looked_up) {
	int pid;
};

EVENT(found) {
	bool exists;
};

KPROBE(find_vpid, int pid)
{
	emit(looked_up, pid);
}

KRETPROBE(find_vpid, void *result)
{
	emit(found, result != NULL);
}
