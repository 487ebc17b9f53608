/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The code that joins every script at load time. Each function of the section "runtime" is called or inlined by
 * generated code, and those of "hook" are programs of their own.
 */
#include <probelet/base.h>
#include <probelet/abi.h>

#include "runtime/shared.h"

#define ROUTINE SEC("runtime")
#define HOOK SEC("hook")
#define READ_ONCE(x) (*(volatile __typeof__(x) *)&(x))
/* The verifier follows this as it would task->member, and the loader needs no relocation. */
#define FIELD(type, pointer, offset) (*(type *)((char *)(pointer) + config.kernel.offset))

const volatile struct pl_runtime_config config;
struct pl_runtime_state state;

#include "runtime/tasks.h"
#include "runtime/ring.h"
#include "runtime/scratch.h"
#include "runtime/stacks.h"
#include "runtime/user_stack.h"
#include "runtime/python.h"
#include "runtime/stack_memo.h"
#include "runtime/aggregates.h"
#include "runtime/calls.h"
#include "runtime/timers.h"
#include "runtime/holds.h"
#include "runtime/arguments.h"
#include "runtime/outputs.h"
#include "runtime/pace.h"
#include "runtime/capture.h"
#include "runtime/call_counts.h"

ROUTINE void request_stop(void)
{
	state.admitted_flags = 0;
	state.stopped = 1;
	ring_doorbell();
}

ROUTINE void request_snapshot(void)
{
	bool is_first = !__sync_val_compare_and_swap(&state.snapshot_time, 0, bpf_ktime_get_ns());

	__sync_fetch_and_add(&state.snapshots, 1);
	if (is_first)
		ring_doorbell();
}

ROUTINE u32 current_syscall(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u32 is_compat = !!(FIELD(u32, task, task_abi_word) & config.kernel.compat_mask);

	return (FIELD(u32, bpf_task_pt_regs(task), registers_syscall) & 0x7fffffff) | is_compat << 31;
}

/* Copies a string from wherever @source points, into room for at least 16 bytes. Returns its size with the NUL. */
ROUTINE long read_text(char *text, u32 size, const void *source)
{
	long length = bpf_probe_read_kernel_str(text, size, source);

	if (length < 0)
		length = bpf_probe_read_user_str(text, size, source);
	/* Older kernels answer 0 for an empty user string. */
	if (length >= 0)
		return length ?: 1;
	return bpf_probe_read_kernel_str(text, size, "(unreadable)");
}

/* Copies an array key from wherever @source points. Returns a negative number when it cannot. */
ROUTINE long read_key(void *key, u32 size, const void *source, u64 is_text)
{
	long result = is_text ? bpf_probe_read_kernel_str(key, size, source) : bpf_probe_read_kernel(key, size, source);

	if (result >= 0)
		return result;
	return is_text ? bpf_probe_read_user_str(key, size, source) : bpf_probe_read_user(key, size, source);
}

/* The same two for a program that may sleep, and so can read a page that is not in memory yet. */
ROUTINE long read_text_or_sleep(char *text, u32 size, const void *source)
{
	long length = read_string(text, size, (u64)source, true, true);

	return length >= 0 ? length : bpf_probe_read_kernel_str(text, size, "(unreadable)");
}

ROUTINE long read_key_or_sleep(void *key, u32 size, const void *source, u64 is_text)
{
	return is_text ? read_string(key, size, (u64)source, true, true)
		       : read_memory(key, size, (u64)source, true, true);
}

#define PL_ROUTINE(name) _Static_assert(sizeof(&name), "routines.def names a function of this file");
#include "runtime/routines.def"
