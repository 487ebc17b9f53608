/* Ten probes, none of them on the call that the workload makes. */
#include <probelet.h>

EVENT(hit) {
	int probe;
};

#define PROBE(name, number)                 \
	SYSCALL_ENTER(name)                 \
	{                                   \
		emit(hit, .probe = number); \
	}

PROBE(read, 0)
PROBE(write, 1)
PROBE(openat, 2)
PROBE(close, 3)
PROBE(mmap, 4)
PROBE(futex, 5)
PROBE(connect, 6)
PROBE(fsync, 7)
PROBE(clone, 8)
PROBE(exit_group, 9)
