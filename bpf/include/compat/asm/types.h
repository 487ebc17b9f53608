/* The kernel's fixed-width types. The machine's own <asm/...> headers take the BPF target for a 32-bit one. */
#pragma once

#include <asm/bitsperlong.h>

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
