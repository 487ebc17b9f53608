/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* libbpf's header, and what it has gained since 1.1. */
#pragma once
#pragma clang system_header

#include <bpf/bpf_helpers.h>
#include_next <bpf/bpf_core_read.h>

#ifndef bpf_core_cast
void *bpf_rdonly_cast(const void *pointer, __u32 type_id) __ksym __weak;
#define bpf_core_cast(pointer, type) ((__typeof__(type) *)bpf_rdonly_cast(pointer, bpf_core_type_id_kernel(type)))
#endif

#ifndef BPF_CORE_WRITE_BITFIELD

/* A bitfield is read by shifting its word left and then right, and relocation gives those two distances. */
static __always_inline void pl_write_bitfield(void *word, unsigned int size, unsigned int left, unsigned int right,
					      __u64 value)
{
	unsigned int position = right - left;
	__u64 mask = ~0ULL >> right << position;
	__u64 bits = value << position & mask;

	/* Keeps the relocated offset out of the loads below, whose sizes libbpf would otherwise adjust. */
	asm volatile("" : "+r"(word));
	if (size == 1)
		*(__u8 *)word = (*(__u8 *)word & ~mask) | bits;
	else if (size == 2)
		*(__u16 *)word = (*(__u16 *)word & ~mask) | bits;
	else if (size == 4)
		*(__u32 *)word = (*(__u32 *)word & ~mask) | bits;
	else
		*(__u64 *)word = (*(__u64 *)word & ~mask) | bits;
}

#define PL__FIELD_INFO(pointer, field, what) __builtin_preserve_field_info((pointer)->field, BPF_FIELD_##what)
#define BPF_CORE_WRITE_BITFIELD(pointer, field, value)                                                           \
	pl_write_bitfield((char *)(pointer) + PL__FIELD_INFO(pointer, field, BYTE_OFFSET),                       \
			  PL__FIELD_INFO(pointer, field, BYTE_SIZE), PL__FIELD_INFO(pointer, field, LSHIFT_U64), \
			  PL__FIELD_INFO(pointer, field, RSHIFT_U64), value)

#endif
