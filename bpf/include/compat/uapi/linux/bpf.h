/* Scripts that were compiled against a kernel's source tree got the kernel's short type names with this header. */
#pragma once

#include <linux/bpf.h>
#include <linux/posix_types.h>

#ifndef __VMLINUX_H__
#include <stdbool.h>
#include <stddef.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;
typedef int pid_t;
typedef long ssize_t;
#endif
