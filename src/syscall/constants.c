#include "syscall/constants.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <linux/bpf.h>
#include <linux/futex.h>
#include <linux/net.h>
#include <linux/netlink.h>
#include <linux/openat2.h>

#include "syscall/constants.def"

/* The kernel's own, which a tracer sees and a program does not. */
static const struct {
	int number;
	const char *name;
	const char *text;
} kernel_errors[] = {
	{ 512, "ERESTARTSYS", "Interrupted; restarted unless a handler lacks SA_RESTART" },
	{ 513, "ERESTARTNOINTR", "Interrupted; restarted" },
	{ 514, "ERESTARTNOHAND", "Interrupted; restarted unless a handler runs" },
	{ 516, "ERESTART_RESTARTBLOCK", "Interrupted; resumed unless a handler runs" },
	{ 524, "ENOTSUPP", "Operation is not supported" },
};

const char *pl_constant_name(const struct pl_constant *list, u64 value)
{
	for (; list && list->name; list++)
		if (list->value == value)
			return list->name;
	return NULL;
}

const char *pl_errno_name(int number, const char **text)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kernel_errors); i++) {
		if (kernel_errors[i].number == number) {
			*text = kernel_errors[i].text;
			return kernel_errors[i].name;
		}
	}
	/* Unlike strerror(), these are the same in every locale. */
	*text = strerrordesc_np(number);
	return strerrorname_np(number);
}
