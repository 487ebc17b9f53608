/* Writes: the descriptor and size of each, and a histogram of the sizes. */
#include <probelet.h>

PARAM(u64, min_count, 0, "Ignore smaller writes");

EVENT(big_write) {
	int fd;
	u64 count;
};

HIST(sizes);

SYSCALL_ENTER(write, int fd, const char *buf, u64 count)
{
	hist_add(sizes, count);
	if (count >= min_count)
		emit(big_write, .fd = fd, .count = count);
}
