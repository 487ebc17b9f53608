/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Finds the part of a thread's stack that is in use, and sends the reader a copy to unwind. */
#pragma once

/* Below the stack pointer, a leaf function may keep registers, and Go on arm64 keeps its frame pointer. */
#define RED_ZONE 128
/* Nothing else is mapped this close below the main thread's stack. */
#define MAIN_STACK_REACH (128 * 1024 * 1024)
#define MAX_GO_FRAMES 1024
/* The frame pointer, the return address, and the arguments that follow them. */
#define GO_FRAME_RECORD 256
#define MAX_INSTRUCTION_SIZE 16

/* By process id, as probelet's namespace has it. */
struct pl_map_definition SEC("maps") languages = { BPF_MAP_TYPE_HASH, sizeof(u32), sizeof(struct pl_language) };

static __always_inline u64 read_user_word(u64 address)
{
	u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline u64 smaller(u64 a, u64 b)
{
	return a < b ? a : b;
}

/* Starts a record of stack_copy.h. A result other than NULL must be published. */
static __always_inline void *start_stack_record(struct pl_stack_room *room, struct pl_ticket *ticket,
						enum pl_stack_record type, u32 size)
{
	struct pl_ring_sample_start *start = (void *)reserve(ticket, bpf_get_smp_processor_id(), size, &room->time);

	if (!start)
		return NULL;
	start->header.word = record_header(type, 0, READ_ONCE(ticket->size));
	*(struct pl_ring_sample_origin *)(start + 1) =
		(struct pl_ring_sample_origin){ .task = room->ids, .time = room->time };
	return start;
}

static long copy_pending_return(u32 index, struct pl_stack_room **holder)
{
	struct pl_stack_room *room = *holder;
	const void *pending = (void *)room->pending_return;
	struct pl_pending_return *copy = &room->state.returns[index % PL_MAX_PENDING_RETURNS];

	if (!pending)
		return 1;
	copy->sp = read_kernel(pending, config.kernel.return_sp, 8);
	copy->address = read_kernel(pending, config.kernel.return_address, 8);
	room->pending_return = read_kernel(pending, config.kernel.return_next, 8);
	room->state.return_count++;
	return 0;
}

/* User probes run a probed instruction at another address, and may replace return addresses. */
static __always_inline void undo_user_probes(struct pl_stack_room *room, const void *task)
{
	const void *probes = config.kernel.task_probes ? FIELD(void *, task, task_probes) : NULL;

	room->state.return_count = 0;
	if (!probes)
		return;

	u64 into_step = room->ip - read_kernel(probes, config.kernel.probes_step_address, 8);

	if (into_step < MAX_INSTRUCTION_SIZE)
		room->ip = read_kernel(probes, config.kernel.probes_address, 8) + into_step;
	room->pending_return = read_kernel(probes, config.kernel.probes_returns, 8);
	bpf_loop(PL_MAX_PENDING_RETURNS, copy_pending_return, &room, 0);
}

/* A child runs its parent's program until it calls exec, and the reader may not have heard of it yet. */
static __always_inline void find_language(struct pl_stack_room *room, const void *task)
{
	u32 pid = room->ids;
	const struct pl_language *language = bpf_map_lookup_elem(&languages, &pid);

	if (!language && FIELD(u32, FIELD(void *, task, task_leader), task_flags) & PF_FORKNOEXEC) {
		pid = ids_of(FIELD(void *, task, task_parent));
		language = bpf_map_lookup_elem(&languages, &pid);
	}
	room->language.python_runtime = 0;
	room->language.is_go = false;
	if (language)
		bpf_probe_read_kernel(&room->language, sizeof(room->language), language);
}

/*
 * Where the thread's own stack ends, if @sp is in it; else 0. The C libraries put a thread's own storage just above its
 * stack.
 */
static __always_inline u64 top_above(const struct pl_stack_room *room, u64 sp, u64 main_top)
{
	if (main_top - sp < MAIN_STACK_REACH)
		return smaller(main_top + sizeof(u64), sp + PL_MAX_STACK_COPY);
	return room->thread_pointer - sp < PL_MAX_STACK_COPY ? room->thread_pointer : 0;
}

/* Go's runtime moves between two stacks, and its frame pointers lead from the one to the other. */
static long follow_go_frame(u32 index, struct pl_stack_room **holder)
{
	struct pl_stack_room *room = *holder;
	struct pl_stack_range *other = &room->ranges[1];
	u64 frame = room->go_frame;

	if (!frame)
		return 1;
	if (!other->start && frame - room->ranges[0].start < PL_MAX_STACK_COPY) {
		room->go_top = frame + GO_FRAME_RECORD;
	} else {
		other->start = other->start ?: frame;
		if (frame - other->start < PL_STACK_PIECE - GO_FRAME_RECORD)
			other->end = frame + GO_FRAME_RECORD;
	}
	room->go_frame = read_user_word(frame);
	return 0;
}

static __always_inline void find_go_ranges(struct pl_stack_room *room, const void *registers)
{
	room->go_frame = FIELD(u64, registers, registers_fp);
	room->go_top = 0;
	bpf_loop(MAX_GO_FRAMES, follow_go_frame, &room, 0);
	if (room->go_top && !room->ranges[1].start)
		room->ranges[0].end = room->go_top;
}

/* Of a stack whose end is not known, such as a coroutine's, one piece is copied. */
static __always_inline void find_ranges(struct pl_stack_room *room, const void *task, u64 main_top)
{
	struct pl_stack_range *first = &room->ranges[0], *second = &room->ranges[1];
	u64 alternate = FIELD(u64, task, task_alternate_stack), alternate_size = FIELD(u64, task, task_alternate_size);

	first->start = (room->sp - RED_ZONE) & ~7ULL;
	first->end = top_above(room, first->start, main_top) ?: first->start + PL_STACK_PIECE;
	second->start = second->end = 0;
	if (room->sp - alternate < alternate_size) {
		/* The frames that the signal interrupted are on the thread's own stack. */
		bool is_main = FIELD(u32, task, task_pid) == FIELD(u32, task, task_tgid);

		first->end = smaller(alternate + alternate_size, first->start + PL_MAX_STACK_COPY);
		second->end = (is_main ? main_top + sizeof(u64) : room->thread_pointer) & ~7ULL;
		second->start = second->end - smaller(second->end, PL_STACK_PIECE);
	} else if (room->language.is_go) {
		find_go_ranges(room, (void *)bpf_task_pt_regs((void *)task));
	}
	/* A copy that filled the ring would leave no room for its event. */
	first->end = smaller(first->end, first->start + config.ring_size / 4) & ~7ULL;
}

/*
 * The first step with a @stack from take_stack(). Returns whether there is a user stack to copy: a kernel thread has
 * none, nor has a process that is in the middle of exec or exit.
 */
ROUTINE u64 read_user_state(struct pl_callchain *stack, struct pl_stack_room *room, u32 flags)
{
	const void *task = bpf_get_current_task_btf(), *memory = FIELD(void *, task, task_memory);
	const void *registers = (void *)bpf_task_pt_regs((void *)task);

	if (!stack->awaits_copy)
		return false;
	stack->count = stack->taken;
	room->ip = FIELD(u64, registers, registers_ip);
	room->sp = FIELD(u64, registers, registers_sp);
	if (!memory || !FIELD(u64, memory, memory_code_start) || !room->sp)
		return false;

	u64 main_top = FIELD(u64, memory, memory_stack);

	room->ids = ids_of(task);
	room->thread_pointer = FIELD(u64, task, task_thread_pointer);
	room->state.program =
		pl_mix(main_top, FIELD(u64, task, task_exec_id) << 32 | FIELD(u32, task, task_tgid), PL_ID_MULTIPLIER);
	room->state.root = 0;
	room->state.flags = flags;
	room->state.python_count = 0;
	bpf_probe_read_kernel(room->state.registers, config.kernel.registers_size, registers);
	undo_user_probes(room, task);
	room->state.registers[PL__ARCH_IP] = room->ip;
	find_language(room, task);
	find_ranges(room, task, main_top);
	return true;
}

/* A program may not take a page fault, and a stack has holes wherever a large variable has not been touched. */
static __always_inline void copy_by_pages(struct pl_stack_room *room, struct pl_stack_piece_record *record, u8 *bytes)
{
	room->copied = 0;
#pragma nounroll
	for (int page = 0; page <= PL_STACK_PIECE / PL_STACK_PAGE; page++) {
		u64 done = READ_ONCE(room->copied), address = record->address + done;
		u64 size = smaller(PL_STACK_PAGE - address % PL_STACK_PAGE, record->size - done);

		barrier_var(size);
		if (done >= PL_STACK_PIECE || size > PL_STACK_PAGE)
			break;
		bpf_probe_read_user(bytes + done, size, (void *)address);
		room->copied = done + size;
	}
}

static long send_piece(u32 index, struct pl_stack_room **holder)
{
	struct pl_stack_room *room = *holder;
	struct pl_ticket ticket;

	if (room->ranges[0].start >= room->ranges[0].end) {
		room->ranges[0] = room->ranges[1];
		room->ranges[1].end = 0;
	}

	room->size = smaller(room->ranges[0].end - room->ranges[0].start, PL_STACK_PIECE);
	room->state_size = 0;
	if (room->ranges[0].start + room->size >= room->ranges[0].end && room->ranges[1].start >= room->ranges[1].end)
		room->state_size = __builtin_offsetof(struct pl_user_state, python) +
				   room->state.python_count * sizeof(struct pl_python_frame);

	struct pl_stack_piece_record *record =
		start_stack_record(room, &ticket, PL_RECORD_STACK_PIECE,
				   sizeof(*record) + READ_ONCE(room->state_size) + READ_ONCE(room->size));

	if (!record) {
		room->cookie = 0;
		return 1;
	}
	record->cookie = room->cookie;
	record->address = room->ranges[0].start;
	record->size = room->size;
	record->state_size = room->state_size;
	room->ranges[0].start += room->size;

	u64 size = READ_ONCE(room->size), state_size = READ_ONCE(room->state_size);

	if (size <= PL_STACK_PIECE && state_size <= sizeof(room->state)) {
		u8 *bytes = (u8 *)(record + 1) + state_size;

		bpf_probe_read_kernel(record + 1, state_size, &room->state);
		if (bpf_probe_read_user(bytes, size, (void *)record->address))
			copy_by_pages(room, record, bytes);
	}
	publish(&ticket);
	return READ_ONCE(room->state_size) != 0;
}

/* After read_user_state(). Without room for the copy, the call chain gets the cookie 0, and ends early. */
ROUTINE void send_user_stack(struct pl_callchain *stack, struct pl_stack_room *room)
{
	room->cookie = (u64)current_tid() << 32 | bpf_get_prandom_u32();
	bpf_loop(PL_MAX_STACK_PIECES, send_piece, &room, 0);

	u64 count = READ_ONCE(stack->taken);

	if (count > 1 + PL_MAX_FRAMES)
		return;
	*(struct pl_copy_entries *)&stack->entries[count] =
		(struct pl_copy_entries){ PERF_CONTEXT_USER, room->ip, PL_CONTEXT_COPIED, room->cookie };
	stack->count = count + PL_COPY_ENTRIES;
}
