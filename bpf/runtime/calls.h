/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Follows the calls of user functions from their entries to their returns. A call is known by its place on the stack,
 * which no other call in progress shares, whatever has happened to the stack meanwhile. One that never returns leaves
 * its record behind, until another call at that place overwrites it or the map needs the room.
 */
#pragma once

/* How many return addresses the kernel replaces in one thread. */
#define KERNEL_RETURN_DEPTH 64

struct pl_map_definition SEC("maps") calls = { BPF_MAP_TYPE_LRU_HASH, sizeof(struct pl_call_key), sizeof(u64) };

/* The kernel has saved them for the probe, so they are also its context. */
static __always_inline u64 user_register(u32 index)
{
	return read_kernel((void *)bpf_task_pt_regs(bpf_get_current_task_btf()), index * 8, 8);
}

/* What a goroutine's struct starts with. */
struct goroutine_stack {
	u64 low, high;
};

/* Go moves a goroutine's stack, but not a call's distance from its top. C code in a Go program has no goroutine. */
static __always_inline void locate_in_goroutine(struct pl_call_key *key)
{
	u64 goroutine = user_register(PL__ARCH_GOROUTINE);
	struct goroutine_stack stack;

	if (bpf_probe_read_user(&stack, sizeof(stack), (void *)goroutine))
		return;
	if (key->place < stack.low || key->place >= stack.high)
		return;
	key->goroutine = goroutine;
	key->place = stack.high - key->place;
}

/* Fills @key for the call that has hit the probe, as yet without an owner. Returns the place's cookie. */
ROUTINE u64 locate_call(u64 *registers, struct pl_call_key *key, u64 flags)
{
	u64 cookie = bpf_get_attach_cookie(registers);
	u64 pid = FIELD(u32, bpf_get_current_task_btf(), task_tgid);

	key->who = pid | (u64)PL_COOKIE_FUNCTION(cookie) << PL_CALL_FUNCTION_SHIFT;
	key->goroutine = 0;
	key->place = registers[PL__ARCH_SP];
	if (flags & PL_CALL_HAS_RETURNED && !HAS_LINK_REGISTER)
		key->place -= sizeof(u64);
	if (flags & PL_CALL_IN_GO)
		locate_in_goroutine(key);
	return cookie;
}

static __always_inline struct pl_call_key key_of(const struct pl_call_key *call, u64 owner, enum pl_call_record kind)
{
	struct pl_call_key key = *call;

	key.who |= (owner * PL_CALL_RECORD_KINDS + kind) << PL_CALL_OWNER_SHIFT;
	return key;
}

/* At a first instruction: whether a call has just begun, and not come back here in a loop. */
ROUTINE u64 enter_call(u64 *registers, const struct pl_call_key *call, u64 owner, u64 cookie)
{
	struct pl_call_key jump = key_of(call, owner, PL_CALL_RECORD_JUMP);

	if (cookie & PL_COOKIE_LOOPS && !bpf_map_delete_elem(&calls, &jump))
		return PL_CALL_IGNORE;
	return PL_CALL_RUN;
}

/*
 * Runs in a probe's follower: the hidden site that records calls as they begin, and the jumps that they make to first
 * instructions. The cookie says what is at the place.
 */
ROUTINE u64 follow_call(u64 *registers, const struct pl_call_key *call, u64 owner, u64 cookie)
{
	struct pl_call_key jump = key_of(call, owner, PL_CALL_RECORD_JUMP);
	struct pl_call_key open = key_of(call, owner, PL_CALL_RECORD_OPEN);
	u64 value = 0;

	if (cookie & PL_COOKIE_NOT_TAKEN)
		bpf_map_delete_elem(&calls, &jump);
	/* If the call did not jump here, another one has its place on the stack, so it has ended without a return. */
	if (cookie & PL_COOKIE_SHARED_ENTRY && bpf_map_delete_elem(&calls, &jump))
		bpf_map_delete_elem(&calls, &open);
	if (cookie & PL_COOKIE_EDGE)
		bpf_map_update_elem(&calls, &jump, &value, BPF_ANY);
	if (cookie & (PL_COOKIE_NOT_TAKEN | PL_COOKIE_SHARED_ENTRY | PL_COOKIE_EDGE))
		return PL_CALL_IGNORE;
	if (enter_call(registers, call, owner, cookie) == PL_CALL_IGNORE)
		return PL_CALL_IGNORE;
	value = return_address(registers);
	bpf_map_update_elem(&calls, &open, &value, BPF_ANY);
	return PL_CALL_OPENED;
}

/* A forked process returns from the calls that its parent has entered. */
static __always_inline bool may_be_inherited(u64 cookie)
{
	return cookie & PL_COOKIE_OWN && FIELD(u32, bpf_get_current_task_btf(), task_flags) & PF_FORKNOEXEC;
}

/* After the kernel's return probe has fired. */
ROUTINE u64 leave_call(u64 *registers, const struct pl_call_key *call, u64 owner, u64 cookie)
{
	struct pl_call_key open = key_of(call, owner, PL_CALL_RECORD_OPEN);

	if (!bpf_map_delete_elem(&calls, &open))
		return PL_CALL_CLOSED;
	return may_be_inherited(cookie) ? PL_CALL_RUN : PL_CALL_IGNORE;
}

/* At a return instruction. Another function's is also reached by that one's own callers, from other addresses. */
ROUTINE u64 return_from_call(u64 *registers, const struct pl_call_key *call, u64 owner, u64 cookie)
{
	if (!(cookie & PL_COOKIE_OWN)) {
		struct pl_call_key open = key_of(call, owner, PL_CALL_RECORD_OPEN);
		const u64 *caller = bpf_map_lookup_elem(&calls, &open);

		if (!caller || *caller != return_address(registers))
			return PL_CALL_IGNORE;
	}
	return leave_call(registers, call, owner, cookie);
}

static __always_inline bool is_in_other_program(u64 cookie)
{
	return cookie & PL_COOKIE_KNOWN_PROGRAMS && target_flags(current_tid()) & PL_TASK_OTHER_PROGRAM;
}

static __always_inline bool has_most_pending_returns(void)
{
	const void *probes = config.kernel.task_probes ? FIELD(void *, bpf_get_current_task_btf(), task_probes) : NULL;

	return probes && read_kernel(probes, config.kernel.probes_depth, 4) >= KERNEL_RETURN_DEPTH;
}

/* A session's program runs at a tail jump, where it says whether the kernel is to probe the return, and then there. */
ROUTINE u64 step_session(u64 *registers, struct pl_call_key *call, u64 owner, u64 cookie)
{
	if (registers[PL__ARCH_IP] != bpf_get_func_ip(registers)) {
		locate_call(registers, call, PL_CALL_HAS_RETURNED);
		return leave_call(registers, call, owner, cookie);
	}

	struct pl_call_key open = key_of(call, owner, PL_CALL_RECORD_OPEN);

	if (!bpf_map_lookup_elem(&calls, &open) && !may_be_inherited(cookie))
		return PL_CALL_IGNORE;
	if (!is_in_other_program(cookie) && !has_most_pending_returns())
		return PL_CALL_PROBE_RETURN;
	bpf_map_delete_elem(&calls, &open);
	return PL_CALL_UNSEEN;
}

/* What bpf_get_func_ip() gives a probe that is not at its function's first instruction. */
ROUTINE u64 function_address(void *context)
{
	u64 probed = bpf_get_func_ip(context);

	return probed ? probed + PL_COOKIE_DISTANCE(bpf_get_attach_cookie(context)) : 0;
}

/* At a return instruction: the registers as they will be after it. */
ROUTINE void copy_returned_registers(u64 *copy, const u64 *registers, u32 size)
{
	bpf_probe_read_kernel(copy, size, registers);
	copy[PL__ARCH_IP] = return_address(registers);
	if (!HAS_LINK_REGISTER)
		copy[PL__ARCH_SP] += sizeof(u64);
}
