/* Each write: its descriptor and its size. */
#include <probelet.h>

PARAM(u64, min_count, 0, "Ignore smaller writes");

EVENT(big_write) {
	int fd;
	u64 count;
};

SYSCALL_ENTER(write, int fd, const char *buf, u64 count)
{
	if (count >= min_count)
		emit(big_write, .fd = fd, .count = count);
}
