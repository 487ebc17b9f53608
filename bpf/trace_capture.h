/* Copies what a call's arguments point to into an event's data, as its plan says. */
#pragma once

#include "trace_descriptors.h"
#include "trace_lists.h"

PARAM(bool, with_paths, false, "Capture the path behind each descriptor");

/* A count that is an int may have anything in its upper half. */
INLINE u64 as_count(const struct pl_trace_capture *how, u64 value)
{
	if (how->flags & PL_CAPTURE_LONG_COUNT && value >> 32)
		return ~0U;
	return (u32)value ?: value ? ~0U : 0;
}

INLINE void put_plain(struct job *job, const struct pl_trace_capture *how, u64 address)
{
	struct work *work = job->work;
	const u64 *values = job->request->values;
	u64 count = values[how->count_slot % (PL_TRACE_SLOTS + 1)];
	u64 *size = &work->words[0];

	if (how->method == PL_CAPTURE_STRING)
		return put_string(work, address, how->size);
	if (how->method == PL_CAPTURE_FIXED) {
		*size = how->size;
	} else if (how->method == PL_CAPTURE_BITS) {
		*size = ((u64)(u32)count + 7) / 8;
	} else if (how->method == PL_CAPTURE_ADDRESS) {
		u32 room = job->request->rooms[0];

		*size = 0;
		if (room == UNKNOWN_ROOM || bpf_probe_read_user(size, sizeof(u32), (void *)count))
			return;
		if (room < work->limit)
			work->limit = room;
	} else {
		*size = as_count(how, count);
		if (how->method == PL_CAPTURE_RETURNED && *size > values[PL_TRACE_RESULT_SLOT])
			*size = values[PL_TRACE_RESULT_SLOT];
		FRESH(*size) *= how->unit;
	}
	put_bytes(work, address, FRESH(*size), FRESH(work->limit));
}

INLINE void start_slot(struct job *job, const struct pl_trace_capture *how, u32 slot)
{
	FRESH(job->work->slot) = slot;
	FRESH(job->work->limit) = how->size;
	if (how->flags & PL_CAPTURE_PAYLOAD)
		notice_netlink(job->work, job->request->values[0]);
}

static long capture_slot(u32 index, struct job *job)
{
	struct work *work = job->work;
	u32 left = work->wanted >> index;

	if (!(left & 1))
		return left ? GO_ON : STOP;
	if (!has_room(work, 32))
		return STOP;

	u64 slot = at_most(index, PL_TRACE_RESULT_SLOT);
	const struct pl_trace_capture *how = &job->request->plan.slots[slot];
	u64 value = job->request->values[slot];

	if (how->method == PL_CAPTURE_FD || how->method == PL_CAPTURE_DIRFD) {
		work->slot = slot;
		if (with_paths)
			put_descriptor(job, value, how->method == PL_CAPTURE_DIRFD);
	} else if (value && how->method >= PL_CAPTURE_ARGV) {
		work->list_slot = slot;
	} else if (value) {
		start_slot(job, how, slot);
		put_plain(job, how, value);
	}
	return GO_ON;
}

/* @slots has a bit for each to capture. */
INLINE void capture(struct work *work, struct request *request, u32 slots)
{
	struct job job = { work, request };

	work->list_slot = PL_TRACE_SLOTS;
	work->wanted = slots;
	bpf_loop(PL_TRACE_SLOTS, capture_slot, &job, 0);

	/* A list comes last, so that it takes only the room that is left. */
	if (FRESH(work->list_slot) >= PL_TRACE_ARGS || !has_room(work, 256))
		return;

	u64 slot = at_most(FRESH(work->list_slot), PL_TRACE_ARGS - 1);

	start_slot(&job, &request->plan.slots[slot], slot);
	put_list(&job, &request->plan.slots[slot], request->values[slot]);
}

static long note_room(u32 index, struct job *job)
{
	struct request *request = job->request;
	u32 *room = room_of(request, index);
	u64 address = request->values[request->plan.room_slot % (PL_TRACE_SLOTS + 1)] + request->plan.room_offset;

	/* The offset of msg_namelen is one word. */
	address += (u64)index * MSG_WORDS * request->plan.room_offset;
	if (address && !bpf_probe_read_user(room, sizeof(*room), (void *)address))
		return GO_ON;
	*room = UNKNOWN_ROOM;
	return STOP;
}

/* @at_entry is false when it is too late to learn them. */
INLINE void note_rooms(struct request *request, bool at_entry)
{
	struct job job = { NULL, request };

	__builtin_memset(request->rooms, 0xff, sizeof(request->rooms));
	if (at_entry)
		bpf_loop(request->plan.room_count, note_room, &job, 0);
}

/* After exec the caller's memory is gone, but the new program's stack has the same strings. */
static long capture_from_image(u32 index, struct job *job)
{
	struct task_struct *task = untyped_task();
	struct mm_struct *image = BPF_CORE_READ(task, mm);
	u64 start = BPF_CORE_READ(image, arg_start);
	struct work *work = job->work;
	struct pl_trace_part *part = part_at(work, FRESH(work->length));
	u8 method = job->request->plan.slots[at_most(index, PL_TRACE_ARGS)].method;

	if (!(work->wanted & 1 << index) || !has_room(work, 0))
		return GO_ON;
	work->slot = index;
	if (method == PL_CAPTURE_ARGV)
		put_bytes(work, start, BPF_CORE_READ(image, arg_end) - start, PL_TRACE_MAX_PATH);
	else if (method == PL_CAPTURE_STRING)
		put_string(work, BPF_CORE_READ(image, env_end), PL_TRACE_MAX_PATH);
	else
		return GO_ON;
	part->flags |= PL_PART_FROM_IMAGE;
	return GO_ON;
}

INLINE void capture_after_exec(struct work *work, struct request *request, u32 slots)
{
	struct job job = { work, request };

	work->wanted = slots;
	bpf_loop(PL_TRACE_ARGS, capture_from_image, &job, 0);
}
