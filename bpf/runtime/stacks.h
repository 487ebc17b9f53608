/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Call chains, and the ids that stand for them in keys. */
#pragma once

#define LOWEST_64_BIT_STACK (1ULL << 32)

/* By a stack's id, a second hash of it: two stacks would have to agree in 128 bits to be mistaken for each other. */
struct pl_map_definition SEC("maps") known_stacks = { BPF_MAP_TYPE_HASH, sizeof(u64), sizeof(u64) };

/* Writes @marker and then the frames. Returns the number of entries, or 0 when there are no frames. */
static __always_inline u64 take_part(void *context, u64 *entries, u64 marker, u32 max_frames, u64 flags)
{
	u64 size = bpf_get_stack(context, entries + 1, max_frames * 8, flags);

	barrier_var(size);
	if (!size || size > PL_MAX_FRAMES * 8)
		return 0;
	entries[0] = marker;
	return 1 + size / 8;
}

/* As the task left user space, without the signature that pointer authentication puts in its top bits. */
static __always_inline u64 user_link_register(void)
{
#ifdef PL__ARCH_LINK_REGISTER
	struct task_struct *task = bpf_get_current_task_btf();

	if (FIELD(u32, task, task_abi_word) & config.kernel.compat_mask)
		return 0;
	return read_kernel((void *)bpf_task_pt_regs(task), PL__ARCH_LINK_REGISTER * 8, 8) & PL__ARCH_CODE_ADDRESS_MASK;
#else
	return 0;
#endif
}

static __always_inline bool is_64_bit_program(void)
{
	const void *memory = FIELD(void *, bpf_get_current_task_btf(), task_memory);

	return !memory || !FIELD(u64, memory, memory_code_start) ||
	       FIELD(u64, memory, memory_stack) >= LOWEST_64_BIT_STACK;
}

/*
 * The innermost @skipped frames of the kernel are left out. The reader unwinds only 64-bit programs, so the others
 * always get the kernel's walk.
 */
ROUTINE void take_stack(void *context, struct pl_callchain *stack, u32 parts, u32 max_frames, u64 skipped)
{
	u64 count = 0;

	if (parts & PL_STACK_KERNEL)
		count = take_part(context, stack->entries, PERF_CONTEXT_KERNEL, max_frames, skipped);
	stack->count = stack->taken = count;
	stack->link_register = 0;
	stack->awaits_copy = parts & PL_STACK_COPIED && is_64_bit_program();
	/* Older verifiers lose a value's bounds in a division. */
	count = READ_ONCE(stack->count);
	if (!(parts & PL_STACK_USER) || READ_ONCE(stack->awaits_copy) || count > 1 + PL_MAX_FRAMES)
		return;
	stack->count += take_part(context, stack->entries + count, PERF_CONTEXT_USER, max_frames, BPF_F_USER_STACK);
	stack->link_register = user_link_register();
}

/* At a user function's first instruction, or at a return instruction. */
static __always_inline u64 return_address(const u64 *registers)
{
#ifdef PL__ARCH_LINK_REGISTER
	return registers[PL__ARCH_LINK_REGISTER] & PL__ARCH_CODE_ADDRESS_MASK;
#else
	u64 address = 0;

	bpf_probe_read_user(&address, sizeof(address), (void *)registers[PL__ARCH_SP]);
	return address;
#endif
}

/*
 * The same for a user probe at a function's first instruction. The frame pointer is still the caller's there, so the
 * kernel's walk skips the caller, unless it is a new kernel and has recognised the instruction.
 */
ROUTINE void take_entry_stack(void *context, struct pl_callchain *stack, u32 parts, u32 max_frames)
{
	u64 *entries = stack->entries, caller = return_address(context);
	u64 count = take_part(context, entries, PERF_CONTEXT_USER, max_frames, BPF_F_USER_STACK);

	/*
	 * The entries are the marker, the ip, and the callers. To insert one, the walk is repeated one entry further
	 * on.
	 */
	if (count && caller && max_frames > 1 && (count == 2 || entries[2] != caller)) {
		u64 ip = entries[1];

		count = 1 + take_part(context, entries + 1, ip, max_frames - 1, BPF_F_USER_STACK);
		entries[2] = caller;
	}
	stack->count = count;
	stack->link_register = 0;
}

/* The same at a return instruction. A return probe's stack starts in the caller, whose frame pointer is back. */
ROUTINE void take_return_stack(void *context, struct pl_callchain *stack, u32 parts, u32 max_frames)
{
	stack->count = take_part(context, stack->entries, PERF_CONTEXT_USER, max_frames, BPF_F_USER_STACK);
	stack->entries[1] = return_address(context);
	stack->link_register = 0;
}

/*
 * A new stack is sent at once as the event @event_id, so that it gets its names while its process still has those
 * mappings. Returns whether the reader has it now.
 */
static __always_inline bool send_definition(const struct pl_callchain *stack, u64 id, u64 event_id)
{
	struct pl_ticket ticket;
	u8 *fields = start_sample(&ticket, without_own_copy(event_id), PL_RAW_HEADER_SIZE + 8, stack, false);

	if (!fields)
		return false;
	*(u64 *)(fields + PL_RAW_HEADER_SIZE) = id;
	publish(&ticket);
	return true;
}

static __always_inline bool define_stack(const struct pl_callchain *stack, u64 id, u64 check, u64 event_id)
{
	const u64 *known = bpf_map_lookup_elem(&known_stacks, &id);

	if (known)
		return *known == check;
	if (bpf_map_update_elem(&known_stacks, &id, &check, BPF_ANY))
		return false;
	if (send_definition(stack, id, event_id))
		return true;
	bpf_map_delete_elem(&known_stacks, &id);
	return false;
}

static __always_inline u64 count_unstored(void)
{
	__sync_fetch_and_add(&state.unstored_stacks, 1);
	return 0;
}

/* A map's rows belong to no process, so a user address in a key needs a definition too. Without one, it is a number. */
ROUTINE void define_symbol(struct pl_callchain *room, u64 address, u64 event_id)
{
	if ((s64)address <= 0)
		return;
	room->count = 2;
	room->entries[0] = PERF_CONTEXT_USER;
	room->entries[1] = address;
	define_stack(room, address, 0, event_id);
}

/*
 * For the @id that bpf_get_stackid() has just given with these @flags. No program can read a stack-trace map, so a new
 * id's stack is walked again.
 */
ROUTINE void define_map_stack(void *context, struct pl_callchain *room, u64 flags, u64 id, u64 event_id)
{
	u64 marker = flags & BPF_F_USER_STACK ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL;

	if (bpf_map_lookup_elem(&known_stacks, &id))
		return;
	room->count = take_part(context, room->entries, marker, PL_MAX_FRAMES,
				flags & (BPF_F_USER_STACK | BPF_F_SKIP_FIELD_MASK));
	room->link_register = flags & BPF_F_USER_STACK ? user_link_register() : 0;
	if (!define_stack(room, id, 0, event_id))
		count_unstored();
}

/* The stack's id, or 0 when it could not be stored. */
ROUTINE u64 stack_id(const struct pl_callchain *stack, u32 parts, u64 event_id)
{
	const void *task = bpf_get_current_task_btf();
	/* The same user addresses are other functions in another process, or after an exec. */
	u64 program = parts & PL_STACK_USER ? FIELD(u64, task, task_exec_id) << 32 | FIELD(u32, task, task_tgid) : 0;
	u64 id = pl_mix(1, program, PL_ID_MULTIPLIER), check = pl_mix(2, program, PL_CHECK_MULTIPLIER);

	if (HAS_LINK_REGISTER) {
		id = pl_mix(id, stack->link_register, PL_ID_MULTIPLIER);
		check = pl_mix(check, stack->link_register, PL_CHECK_MULTIPLIER);
	}
#pragma nounroll
	for (u64 i = 0; i < sizeof(stack->entries) / 8 && i < READ_ONCE(stack->count); i++) {
		id = pl_mix(id, stack->entries[i], PL_ID_MULTIPLIER);
		check = pl_mix(check, stack->entries[i], PL_CHECK_MULTIPLIER);
	}
	/* 0 stands for none. */
	id |= 1;
	return define_stack(stack, id, check, event_id) ? id : count_unstored();
}
