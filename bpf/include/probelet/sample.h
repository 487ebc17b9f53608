/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* SAMPLE_FILTER, which <probelet.h> includes; docs/filters.md is the manual. */
#pragma once

#include <probelet/base.h>
#include <probelet/macros.h>

/*
 * The relocations tell probelet which members a script uses. It fills just those, by name, wherever the script's own
 * types put them: the layout is no promise.
 */
struct pl_sample_attr {
	u64 type, config, config1, config2, freq, sample_period, sample_freq, sample_type, read_format;
	u64 branch_sample_type, bp_type, bp_addr, bp_len, precise_ip, inherit, pinned, exclusive;
	u64 exclude_user, exclude_kernel, exclude_hv, exclude_idle, exclude_host, exclude_guest;
} __attribute__((preserve_access_index));

struct pl_sample {
	u64 ip, time, id, stream_id, period, count, addr, phys_addr, code_pgsz, data_pgsz, txn, cgroup;
	u32 pid, tid, cpu, uid, gid;
	char comm[16];
	u64 weight, weight1, weight2, weight3, ins_lat, p_stage_cyc, retire_lat;
	u64 data_src, mem_op, mem_lvl, mem_lvlnum, mem_snoop, mem_remote, mem_lock, mem_dtlb, mem_blk, mem_hops;
	u64 raw_size, callchain_count, branch_count;
	struct pl_sample_attr attr;

	/* For the functions below. */
	u64 pl_raw, pl_raw_start, pl_callchain, pl_branches, pl_regs, pl_user_regs, pl_user_stack;
} __attribute__((preserve_access_index));

/* The body returns whether to keep `sample`. */
#define SAMPLE_FILTER(name)                                                                                   \
	PL__INLINE _Bool pl_filter__##name(void *ctx, const struct pl_sample *sample);                        \
	PL__SECTION("sample_filter", 0, #name) int pl_probe_##name(void *ctx, const struct pl_sample *sample) \
	{                                                                                                     \
		return pl_filter__##name(ctx, sample);                                                        \
	}                                                                                                     \
	PL__INLINE _Bool pl_filter__##name(void *ctx __attribute__((unused)),                                 \
					   const struct pl_sample *sample __attribute__((unused)))

/* The helper zeroes what it cannot read, and it never can read the address 0. */
PL__INLINE _Bool pl_read_within(void *to, u64 size, u64 address, u64 offset, u64 limit)
{
	_Bool is_within = offset <= limit && size <= limit - offset;

	return bpf_probe_read_kernel(to, size, (const void *)(is_within ? address + offset : 0)) == 0;
}

/* Each of these fills *to. When that much is not there, it zeroes *to and gives false. */
#define sample_raw(sample, offset, to)                                                        \
	({                                                                                    \
		u64 pl_offset = (offset);                                                     \
		pl_read_within(to, sizeof(*(to)), (sample)->pl_raw, pl_offset,                \
			       pl_offset >= (sample)->pl_raw_start ? (sample)->raw_size : 0); \
	})
#define sample_branch(sample, index, to) \
	pl_read_within(to, sizeof(*(to)), (sample)->pl_branches, (u32)(index)*24ull, (sample)->branch_count * 24)
#define sample_regs(sample, to) pl_read_within(to, sizeof(*(to)), (sample)->pl_regs, 0, sizeof(struct pt_regs))
#define sample_user_regs(sample, to) \
	pl_read_within(to, sizeof(*(to)), (sample)->pl_user_regs, 0, sizeof(struct pt_regs))
#define sample_user_stack(sample, offset, to) \
	(bpf_probe_read_user(to, sizeof(*(to)), (const void *)((sample)->pl_user_stack + (offset))) == 0)

/* An entry of the call chain, innermost first and with perf's PERF_CONTEXT_ marks; 0 past its end. */
#define sample_callchain(sample, index)                                                 \
	({                                                                              \
		u64 pl_entry;                                                           \
		pl_read_within(&pl_entry, 8, (sample)->pl_callchain, (u32)(index)*8ull, \
			       (sample)->callchain_count * 8);                          \
		pl_entry;                                                               \
	})
