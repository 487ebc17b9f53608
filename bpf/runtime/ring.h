/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Writes perf records into the shared rings. Any number of writers may interrupt each other, and none ever waits.
 *
 * A writer reserves by advancing the head, fills its record, and adds the record's size to the committed count. The
 * reader (src/live/bpf/ring.c) takes records only up to a point where the two were equal.
 */
#pragma once

#include <asm-generic/errno-base.h>

#define RESERVE_ATTEMPTS 8
#define OWN_RING_ATTEMPTS 2
#define STACK_PIECE 256
/* A kernel thread's sample has only a word for "no registers", and one for "no stack". */
#define NO_USER_STATE_SIZE 16
/* The registers' ABI, and that one register. */
#define LINK_REGISTER_SIZE 16

#ifdef PL__ARCH_LINK_REGISTER
#define HAS_LINK_REGISTER true
#else
#define HAS_LINK_REGISTER false
#endif

/* A sample's raw record and its size. Only a typed record starts with the rest: a tracepoint's common fields. */
struct raw_start {
	u32 size;
	u32 type_and_flags;
	u32 tid;
	u32 padding;
};

struct pl_map_definition SEC("maps") rings = { BPF_MAP_TYPE_ARRAY, sizeof(u32), .flags = BPF_F_MMAPABLE };
struct pl_map_definition SEC("maps") spare_rings = { BPF_MAP_TYPE_ARRAY, sizeof(u32), .flags = BPF_F_MMAPABLE };
struct pl_map_definition SEC("maps") doorbell = { BPF_MAP_TYPE_RINGBUF };

static __always_inline void ring_doorbell(void)
{
	u64 nothing = 0;

	bpf_ringbuf_output(&doorbell, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
}

static __always_inline struct pl_ring_control *ring_of_cpu(u32 cpu)
{
	u32 index = cpu < config.ring_count ? cpu : 0;

	return bpf_map_lookup_elem(&rings, &index);
}

static __always_inline bool has_room(const struct pl_ring_control *ring, u32 ring_size, u64 head, u32 size)
{
	u32 position = PL_HEAD_POSITION(head);

	/* Signed, because the reader may have passed a head that was loaded a while ago. */
	return (s32)(position + size - READ_ONCE(ring->tail)) <= (s32)ring_size;
}

static __always_inline bool is_being_written(const struct pl_ring_control *ring, u64 head)
{
	return READ_ONCE(ring->committed) != PL_HEAD_POSITION(head);
}

/*
 * Moves the head on from @head, unless someone else has changed it. The clock is read between the load of the head and
 * its exchange. So a ring is in order of time, and once the reader has changed the head, no record with an earlier time
 * can still be reserved.
 */
static __always_inline bool move_head(struct pl_ring_control *ring, u64 head, u32 size, u64 *time)
{
	*time = bpf_ktime_get_ns();
	return __sync_val_compare_and_swap(&ring->head, head, head + ((u64)size << PL_HEAD_POSITION_SHIFT)) == head;
}

static __always_inline u64 *reserved_at(struct pl_ticket *ticket, struct pl_ring_control *ring, u32 ring_size, u64 head,
					u32 size)
{
	u32 position = PL_HEAD_POSITION(head);

	*ticket = (struct pl_ticket){ ring, position, size };
	/* The mask also clears the three low bits, which shows the verifier that the record is aligned. */
	return (u64 *)((char *)(ring + 1) + (position & (ring_size - 8)));
}

static __always_inline u64 *reserve_in_own(struct pl_ticket *ticket, u32 size, u64 *time)
{
	struct pl_ring_control *ring = ticket->ring;

#pragma nounroll
	for (int attempt = 0; attempt < RESERVE_ATTEMPTS; attempt++) {
		u64 head = READ_ONCE(ring->head);

		if (!has_room(ring, config.ring_size, head, size))
			break;
		if (move_head(ring, head, size, time))
			return reserved_at(ticket, ring, config.ring_size, head, size);
	}
	return NULL;
}

/*
 * Reserves in the CPU's own ring, or else in a spare one, but never behind a half-written record, whose writer may be
 * preempted for long. Such a record is then always the last of its ring, and holds up nothing.
 *
 * The time comes back in the record's first word. That, and not being inlined, keeps this function's variables out of
 * the stack of 512 bytes in the runs that do not use it.
 */
static __noinline u64 *reserve_alone(struct pl_ticket *ticket, u32 size)
{
#pragma nounroll
	for (u32 attempt = 0; attempt < OWN_RING_ATTEMPTS + PL_SPARE_RINGS; attempt++) {
		bool is_spare = attempt >= OWN_RING_ATTEMPTS;
		u32 spare = attempt - OWN_RING_ATTEMPTS;
		struct pl_ring_control *ring = is_spare ? bpf_map_lookup_elem(&spare_rings, &spare) : ticket->ring;

		if (!ring)
			break;

		u32 ring_size = is_spare ? PL_SPARE_RING_SIZE : config.ring_size;
		u64 head = READ_ONCE(ring->head), time;

		if (is_being_written(ring, head) || !has_room(ring, ring_size, head, size) ||
		    !move_head(ring, head, size, &time))
			continue;

		u64 *word = reserved_at(ticket, ring, ring_size, head, size);

		*word = time;
		return word;
	}
	return NULL;
}

/* On failure, @ticket has the CPU's own ring, if there is one. */
static __always_inline u64 *reserve(struct pl_ticket *ticket, u32 cpu, u32 size, u64 *time)
{
	ticket->ring = ring_of_cpu(cpu);
	if (!ticket->ring || size > PL_MAX_RECORD_SIZE)
		return NULL;
	if (!config.has_spare_rings)
		return reserve_in_own(ticket, size, time);

	u64 *word = reserve_alone(ticket, size);

	if (word)
		*time = *word;
	return word;
}

static __always_inline void publish(const struct pl_ticket *ticket)
{
	u32 before = __sync_fetch_and_add(&ticket->ring->committed, ticket->size);

	/* Only an addition whose result is used orders the writes before it. */
	barrier_var(before);
	/* The two positions differ in a bit this high exactly when a multiple of the step lies between them. */
	if ((ticket->position ^ (ticket->position + ticket->size)) >= config.wake_up_step)
		ring_doorbell();
}

static __always_inline u64 record_header(u32 type, u16 misc, u16 size)
{
	return type | (u64)misc << 32 | (u64)size << 48;
}

/* The registers' ABI, the registers, the stack's size, the stack, and how much of it could be read. */
static __always_inline u32 user_state_size(const void *task, u32 stack_size)
{
	if (!FIELD(void *, task, task_memory))
		return NO_USER_STATE_SIZE;
	return 8 * (3 + config.kernel.register_count) + stack_size;
}

/* A sample's user registers and its copy of the user stack. A kernel thread has neither. */
static __noinline void copy_user_state(u64 *word, u32 stack_size, bool has_user)
{
	const void *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	const char *top = FIELD(char *, registers, registers_sp);
	u64 copied = stack_size;

	word[0] = has_user ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_NONE;
	word[1] = 0;
	if (!has_user)
		return;
#pragma nounroll
	for (u32 i = 0; i < config.kernel.register_count && i < PL_MAX_USER_REGISTERS; i++)
		word[1 + i] = *(const u64 *)((const char *)registers + config.kernel.registers[i]);
	word += 1 + config.kernel.register_count;
	*word++ = stack_size;
	/* Near the stack's end only some of it can be read. */
	if (bpf_probe_read_user(word, stack_size, top))
#pragma nounroll
		for (copied = 0; copied + STACK_PIECE <= stack_size; copied += STACK_PIECE)
			if (bpf_probe_read_user((char *)word + copied, STACK_PIECE, top + copied))
				break;
	word[stack_size / 8] = copied;
}

static __always_inline u16 misc_of_sample(bool has_ip, const struct pl_callchain *stack, u64 depth)
{
	if (!has_ip)
		return PERF_RECORD_MISC_KERNEL;
	if (depth && stack->entries[0] != (u64)PERF_CONTEXT_USER)
		return PERF_RECORD_MISC_EXACT_IP | PERF_RECORD_MISC_KERNEL;
	return PERF_RECORD_MISC_EXACT_IP | PERF_RECORD_MISC_USER;
}

/* The innermost frame, which follows its context's marker. Without a stack, where the task entered the kernel. */
static __always_inline u64 ip_of_sample(const void *task, const struct pl_callchain *stack, u64 depth)
{
	if (depth)
		return stack->entries[1];
	return read_kernel((void *)bpf_task_pt_regs((void *)task), config.kernel.registers_ip, 8);
}

/*
 * Writes all of a sample but its raw record, and returns where that goes. Returns NULL when there is no room, which
 * counts as a loss if it @is_event. shared.h shows the layout, whose parts are first measured and then written in
 * order.
 *
 * Its variables share the 512 bytes of stack with the script's, and the program behind 'trace' has few to spare on
 * Linux 6.1.
 */
static __always_inline u8 *start_sample(struct pl_ticket *ticket, u64 id, u32 raw_size,
					const struct pl_callchain *stack, bool is_event)
{
	u64 depth = stack ? READ_ONCE(stack->count) : 0, time;

	barrier_var(depth);
	if (depth > sizeof(stack->entries) / 8)
		return NULL;

	bool has_ip = id & PL_ID_WITH_IP;
	u32 cpu = bpf_get_smp_processor_id();
	u32 size = sizeof(struct pl_ring_sample_start) + sizeof(struct pl_ring_sample_origin) + sizeof(u32) + raw_size;

	size += has_ip ? 8 : 0;
	size += stack ? 8 + depth * 8 : 0;

	const void *task = bpf_get_current_task_btf();
	u32 user_stack = stack ? PL_USER_STACK_OF_ID(id) : 0;
	bool has_link = HAS_LINK_REGISTER && stack && !user_stack;
	u32 user_size = has_link ? LINK_REGISTER_SIZE : 0;

	if (user_stack)
		user_size = user_state_size(task, user_stack);
	size += user_size;

	u64 ids = ids_of(task);
	struct pl_ring_sample_start *start = (void *)reserve(ticket, cpu, size, &time);

	if (!start) {
		if (is_event && ticket->ring)
			__sync_fetch_and_add(&ticket->ring->lost, 1);
		return NULL;
	}
	start->header.word = record_header(PERF_RECORD_SAMPLE, misc_of_sample(has_ip, stack, depth), size);
	start->id = PL_ID_IN_RECORD(id);

	u64 *word = (u64 *)(start + 1);

	if (has_ip)
		*word++ = ip_of_sample(task, stack, depth);

	struct pl_ring_sample_origin *origin = (void *)word;

	origin->task = ids;
	origin->time = time;
	origin->cpu = cpu;
	origin->lost_before = READ_ONCE(ticket->ring->lost);
	word = (u64 *)(origin + 1);
	if (stack) {
		/*
		 * Only for Linux 6.1's verifier, which forgets the bound above if depth was spilled before it. The
		 * divisor is a power of two above every valid depth, so this is a mask that changes nothing.
		 */
		barrier_var(depth);
		depth %= 2 * sizeof(stack->entries) / 8;
		bpf_probe_read_kernel(word, 8 + depth * 8, stack);
		word += 1 + depth;
	}

	struct raw_start *header = (void *)word;
	u8 *raw = (u8 *)&header->type_and_flags;

	header->size = raw_size;
	if (user_stack)
		copy_user_state((u64 *)(raw + raw_size), user_stack, user_size > NO_USER_STATE_SIZE);
	if (has_link) {
		u64 *registers = (u64 *)(raw + raw_size);

		registers[0] = PERF_SAMPLE_REGS_ABI_64;
		registers[1] = stack->link_register;
	}
	if (!(id & PL_ID_UNTYPED)) {
		header->type_and_flags = 0;
		header->tid = ids >> 32;
		header->padding = 0;
	}
	return raw;
}

/* @raw_size is 4 short of a multiple of 8. A result other than NULL must be committed. */
ROUTINE void *begin(struct pl_ticket *ticket, u64 id, u32 raw_size, const struct pl_callchain *stack)
{
	return start_sample(ticket, id, raw_size, stack, true);
}

ROUTINE void commit(const struct pl_ticket *ticket)
{
	publish(ticket);
}

/* For a record that never got as far as a ring. */
static __always_inline long lose(long errnum)
{
	struct pl_ring_control *ring = ring_of_cpu(bpf_get_smp_processor_id());

	if (ring)
		__sync_fetch_and_add(&ring->lost, 1);
	return -errnum;
}

ROUTINE long count_lost(long errnum)
{
	return lose(errnum);
}

/* Sends a raw record that stands ready. Of a typed one, the common fields are not read. */
static __always_inline long send_raw(u64 id, const u8 *data, u64 size, const struct pl_callchain *stack)
{
	u64 skipped = id & PL_ID_UNTYPED ? 0 : 8;
	struct pl_ticket ticket;

	size -= skipped;
	barrier_var(size);
	if (size > PL_MAX_RAW_SIZE)
		return lose(E2BIG);

	/* With the u32 before it, the raw record must end on a word. Its padding is cleared. */
	u64 last_word = (skipped + size + 3) & ~7;
	u8 *raw = start_sample(&ticket, id, last_word + 4, stack, true);

	if (!raw)
		return -ENOSPC;
	*(u32 *)(raw + last_word) = 0;
	if (last_word)
		*(u32 *)(raw + last_word - 4) = 0;
	bpf_probe_read_kernel(raw + skipped, size, data + skipped);
	publish(&ticket);
	return 0;
}

ROUTINE long send(u64 id, const u8 *data, u64 size, const struct pl_callchain *stack)
{
	return send_raw(id, data, size, stack);
}

/* Tells the compiler that a sample has an ip, and no stack memory in it. The code then needs less stack of its own. */
static __always_inline u64 without_own_copy(u64 id)
{
	return (id & ~PL_ID_WITH_USER_STACK(PL_ID_STACK_WORDS_MASK * 8)) | PL_ID_WITH_IP;
}

ROUTINE void *begin_after_copy(struct pl_ticket *ticket, u64 id, u32 raw_size, const struct pl_callchain *stack)
{
	return stack ? start_sample(ticket, without_own_copy(id), raw_size, stack, true) : NULL;
}

ROUTINE long send_after_copy(u64 id, const u8 *data, u64 size, const struct pl_callchain *stack)
{
	return stack ? send_raw(without_own_copy(id), data, size, stack) : 0;
}

/* Sends the current task's name where the kernel's own records do not, because they follow only the targets. */
ROUTINE void announce(u64 id)
{
	const void *task = bpf_get_current_task_btf();
	u32 tid = FIELD(u32, task, task_pid), cpu = bpf_get_smp_processor_id();
	u64 ids = ids_of(task), time;
	u8 *flags = flags_of(tid);
	bool is_foreign = config.in_namespace && !ids; /* all of these share the id 0 */
	struct pl_ticket ticket;

	if (!flags)
		return;

	bool is_known = (*flags ^ config.inverted_flags) & (PL_TASK_TARGET | PL_TASK_ANNOUNCED);

	if (is_known && !is_foreign)
		return;

	struct pl_ring_comm *comm = (void *)reserve(&ticket, cpu, sizeof(*comm), &time);

	if (!comm)
		return;
	comm->header.word = record_header(PERF_RECORD_COMM, 0, sizeof(*comm));
	comm->task = ids;
	bpf_get_current_comm(comm->name, sizeof(comm->name));
	comm->origin = (struct pl_ring_sample_origin){ .task = ids, .time = time, .cpu = cpu };
	comm->id = PL_ID_IN_RECORD(id);
	publish(&ticket);
	*flags |= PL_TASK_ANNOUNCED;
}
