/* Socket addresses, under user space's names and under the kernel's, which perf's scripts use. */
#pragma once

#include <linux/types.h>

#define _K_SS_MAXSIZE 128

#define AF_UNSPEC 0
#define AF_UNIX 1
#define AF_LOCAL 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define AF_PACKET 17

typedef unsigned short __kernel_sa_family_t, sa_family_t;

#ifndef __VMLINUX_H__
struct __kernel_sockaddr_storage {
	sa_family_t ss_family;
	char __data[_K_SS_MAXSIZE - sizeof(sa_family_t)];
} __attribute__((aligned(8)));

struct sockaddr {
	sa_family_t sa_family;
	char sa_data[14];
};
#endif

#define sockaddr_storage __kernel_sockaddr_storage
