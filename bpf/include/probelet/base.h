/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Basic types, the kernel's BPF constants, and libbpf's headers. When a script includes vmlinux.h anywhere, probelet
 * has it included first, and the types and constants come from there.
 */
#pragma once

#ifndef __VMLINUX_H__
#include <uapi/linux/bpf.h>
#include <asm/ptrace.h>
#endif

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_tracing.h>
