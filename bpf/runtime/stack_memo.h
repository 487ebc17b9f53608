/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The id of a stack that only the reader can unwind. Equal ids always mean equal stacks.
 *
 * If the reader has seen the stack, the memo of stack_copy.h has its id. Until then, the id is a hash of all words that
 * could be return addresses. Dead variables are among those, so one stack can get several ids, which the reader merges.
 */
#pragma once

/* Outside the program's own file, no code is mapped below this. */
#define LOWEST_MAPPED_CODE (1ULL << 30)
#define USER_ADDRESS_LIMIT (1ULL << 48)

struct pl_map_definition SEC("maps") stack_memo = { BPF_MAP_TYPE_ARRAY, sizeof(u32),
						    PL_MEMO_BUCKET_SIZE * sizeof(struct pl_memo_entry),
						    .flags = BPF_F_MMAPABLE };
struct pl_map_definition SEC("maps") code_sizes = { BPF_MAP_TYPE_ARRAY, sizeof(u32), sizeof(struct pl_code_size) };

static __always_inline u32 code_epoch(void)
{
	const void *task = bpf_get_current_task_btf();
	u32 pid = FIELD(u32, task, task_tgid), slot = pid % PL_CODE_SIZE_SLOTS;
	u64 pages = FIELD(u64, FIELD(void *, task, task_memory), memory_code_pages);
	struct pl_code_size *known = bpf_map_lookup_elem(&code_sizes, &slot);

	if (!known)
		return 0;
	if (known->pid == pid && pages < known->pages)
		known->epoch++;
	if (known->pid != pid || pages != known->pages) {
		known->pid = pid;
		known->pages = pages;
	}
	return known->epoch;
}

/* vm_unmapped_area: between the unmapping of one library and the mapping of the next, which may be as large. */
HOOK int on_new_mapping(const u64 *arguments)
{
	if (target_flags(current_tid()) & state.admitted_flags)
		code_epoch();
	return 0;
}

static __always_inline void mix_into(struct pl_stack_room *room, u64 word)
{
	room->hash = pl_mix(room->hash, word, PL_ID_MULTIPLIER);
}

static long mix_kernel_frame(u32 index, void **holder)
{
	const struct pl_callchain *stack = holder[0];

	mix_into(holder[1], stack->entries[index % (sizeof(stack->entries) / sizeof(u64))]);
	return 0;
}

static long mix_pending_return(u32 index, struct pl_stack_room **holder)
{
	mix_into(*holder, (*holder)->state.returns[index % PL_MAX_PENDING_RETURNS].address);
	return 0;
}

static long mix_python_frame(u32 index, struct pl_stack_room **holder)
{
	struct pl_stack_room *room = *holder;
	const struct pl_python_frame *frame = &room->state.python[index % PL_MAX_PYTHON_FRAMES];

	mix_into(room, frame->code ? frame->code ^ frame->position : 0);
	return 0;
}

/* A page is read at once, since the number of reads is what costs. */
static __always_inline u64 stack_word(struct pl_stack_room *room, u64 address)
{
	u64 page_address = address & ~(u64)(PL_STACK_PAGE - 1);
	u64 offset = address & (PL_STACK_PAGE - sizeof(u64));

	if (page_address != room->page_address)
		bpf_probe_read_user(room->page, PL_STACK_PAGE, (void *)page_address);
	room->page_address = page_address;
	barrier_var(offset);
	return *(const u64 *)((const char *)room->page + offset);
}

static __always_inline u64 look_up_memo(u64 key)
{
	u32 index = PL_MEMO_BUCKET_OF(key);
	const struct pl_memo_entry *bucket = bpf_map_lookup_elem(&stack_memo, &index);

	for (int i = 0; bucket && i < PL_MEMO_BUCKET_SIZE; i++) {
		u64 value = READ_ONCE(bucket[i].value);

		if ((READ_ONCE(bucket[i].check) ^ value) == key)
			return value;
	}
	return 0;
}

static long follow_memo(u32 index, struct pl_stack_room **holder)
{
	struct pl_stack_room *room = *holder;

	room->id = look_up_memo(room->hash);

	u64 step = READ_ONCE(room->id), word = 0;
	u64 place = (s64)step >> PL_STEP_PLACE_SHIFT;

	if (!step || step & PL_MEMO_IS_ID)
		return 1;
	barrier_var(place);
	if (!(step & PL_STEP_IN_REGISTER))
		word = stack_word(room, room->sp + place);
	else if (place < PL_MAX_USER_REGISTERS)
		word = room->state.registers[place];
	room->hash = pl_memo_next_key(room->hash, step, word & PL__ARCH_CODE_ADDRESS_MASK, room->sp);
	return 0;
}

/* After read_python_frames(): the id that the reader has given this stack, or 0. */
ROUTINE u64 recall_stack_id(struct pl_callchain *stack, struct pl_stack_room *room)
{
	void *both[] = { stack, room };

	room->hash = room->state.program;
	mix_into(room, (u64)code_epoch() << 32 | room->state.flags);
	mix_into(room, room->ip);
	bpf_loop(stack->taken, mix_kernel_frame, both, 0);
	bpf_loop(room->state.return_count, mix_pending_return, &room, 0);
	bpf_loop(room->state.python_count, mix_python_frame, &room, 0);
	room->state.root = room->hash;
	room->page_address = 1;
	bpf_loop(PL_MAX_MEMO_STEPS, follow_memo, &room, 0);
	return room->id & PL_MEMO_IS_ID ? room->id : 0;
}

static __always_inline bool is_within(u64 address, u64 start, u64 end)
{
	return address - start < end - start;
}

static __always_inline bool may_be_code(const struct pl_stack_room *room, u64 address)
{
	if (is_within(address, room->code_start, room->code_end))
		return true;
	return is_within(address, LOWEST_MAPPED_CODE, USER_ADDRESS_LIMIT) &&
	       !is_within(address, room->heap_start, room->heap_end) &&
	       !is_within(address, room->ranges[0].start, room->ranges[0].end);
}

static long mix_stack_word(u32 index, struct pl_stack_room **holder)
{
	struct pl_stack_room *room = *holder;
	u64 address = room->range_start + (u64)index * sizeof(u64);
	u64 word = stack_word(room, address) & PL__ARCH_CODE_ADDRESS_MASK;

	if (may_be_code(room, word))
		mix_into(room, word ^ (address - room->sp) << 48);
	return 0;
}

static __always_inline void mix_range(struct pl_stack_room *room, const struct pl_stack_range *range)
{
	room->range_start = range->start;
	if (range->end > range->start)
		bpf_loop((range->end - range->start) / sizeof(u64), mix_stack_word, &room, 0);
}

/* After recall_stack_id() has given 0. Sets room->id, and returns whether the reader has yet to be sent that stack. */
ROUTINE u64 make_stack_id(struct pl_callchain *stack, struct pl_stack_room *room)
{
	const void *memory = FIELD(void *, bpf_get_current_task_btf(), task_memory);
	u64 unused = 0;

	room->code_start = FIELD(u64, memory, memory_code_start);
	room->code_end = FIELD(u64, memory, memory_code_end);
	room->heap_start = FIELD(u64, memory, memory_heap_start);
	room->heap_end = FIELD(u64, memory, memory_heap_end);
	room->hash = room->state.root;
#ifdef PL__ARCH_LINK_REGISTER
	mix_into(room, room->state.registers[PL__ARCH_LINK_REGISTER] & PL__ARCH_CODE_ADDRESS_MASK);
#endif
	mix_range(room, &room->ranges[0]);
	mix_range(room, &room->ranges[1]);
	room->id = room->hash | PL_MEMO_IS_ID;
	if (bpf_map_lookup_elem(&known_stacks, &room->id))
		return false;
	if (!bpf_map_update_elem(&known_stacks, &room->id, &unused, BPF_ANY))
		return true;
	room->id = count_unstored();
	return false;
}

/* After send_user_stack(). The reader is woken, because each hit before it has filled the memo may make another id. */
ROUTINE void define_copied_stack(struct pl_callchain *stack, struct pl_stack_room *room, u64 event_id)
{
	if (room->cookie && send_definition(stack, room->id, event_id)) {
		ring_doorbell();
		return;
	}
	bpf_map_delete_elem(&known_stacks, &room->id);
	room->id = count_unstored();
}
