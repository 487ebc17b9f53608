#include <probelet.h>

EVENT(written) {
	STRING(text, 128);
};

SYSCALL_ENTER(write, int fd, const char *buf, u64 count)
{
	if (count != 100)
		return;

	struct written *event = scratch(written);

	read_user_str(event->text, buf);
	submit(written, event);
}
