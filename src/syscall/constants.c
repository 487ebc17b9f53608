#include "syscall/constants.h"

#include <asm/termbits.h>
#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/close_range.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/if.h>
#include <linux/if_arp.h>
#include <linux/if_packet.h>
#include <linux/if_tun.h>
#include <linux/magic.h>
#include <linux/membarrier.h>
#include <linux/net.h>
#include <linux/netlink.h>
#include <linux/nsfs.h>
#include <linux/openat2.h>
#include <linux/perf_event.h>
#include <linux/rtnetlink.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <linux/unix_diag.h>

#include "syscall/notation.h"

/* Older headers lack these, and members of struct statx depend on them. */
#ifndef STATX_MNT_ID_UNIQUE
#define STATX_MNT_ID_UNIQUE 0x4000
#endif
#ifndef STATX_SUBVOL
#define STATX_SUBVOL 0x8000
#endif
#ifndef STATX_WRITE_ATOMIC
#define STATX_WRITE_ATOMIC 0x10000
#endif
#ifndef STATX_DIO_READ_ALIGN
#define STATX_DIO_READ_ALIGN 0x20000
#endif

#include "syscall/constants.def"

#define FORM(name, ...) const struct pl_form pl_form_##name = { __VA_ARGS__ };
#include "syscall/forms/all.def"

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

const struct pl_constant *pl_constant_find(const struct pl_constant *list, u64 value)
{
	for (; list && list->name; list++)
		if (list->value == value)
			return list;
	return NULL;
}

const char *pl_constant_name(const struct pl_constant *list, u64 value)
{
	const struct pl_constant *constant = pl_constant_find(list, value);

	return constant ? constant->name : NULL;
}

const struct pl_form *pl_constant_form(const struct pl_constant *list, u64 value)
{
	const struct pl_constant *constant = pl_constant_find(list, value);

	return constant ? constant->form : NULL;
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
