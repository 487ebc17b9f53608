/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* libbpf's header, and what it has gained since 1.1. */
#pragma once
#pragma clang system_header

#include <bpf/bpf_tracing.h>
#include_next <bpf/usdt.bpf.h>

/* The size of an argument in bytes, or a negative errno. */
static __always_inline int pl_usdt_argument_size(struct pt_regs *ctx, __u64 index)
{
	int id = __bpf_usdt_spec_id(ctx);
	const struct __bpf_usdt_spec *spec = bpf_map_lookup_elem(&__bpf_usdt_specs, &id);

	if (!spec)
		return -ESRCH;
	if (index >= (__u64)spec->arg_cnt)
		return -ENOENT;
	/* Keeps the next test, which is the one that the verifier can follow. */
	barrier_var(index);
	if (index >= BPF_USDT_MAX_ARG_CNT)
		return -ENOENT;
	return 8 - (__u8)spec->args[index].arg_bitshift / 8;
}

/* The preprocessor cannot tell whether libbpf has this function, so ours always stands in for it. */
#define bpf_usdt_arg_size pl_usdt_argument_size
