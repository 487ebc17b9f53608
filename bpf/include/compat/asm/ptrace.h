/* The saved registers. */
#pragma once

#include <arch/arch.bpf.h>
#include <linux/types.h>

/* Otherwise the kernel's own definition is in use. */
#ifndef __VMLINUX_H__
PL__ARCH_REGISTER_TYPES;
#endif
