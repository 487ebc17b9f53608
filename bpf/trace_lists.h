/* The arguments whose parts are made of parts: an argv, I/O vectors and messages. */
#pragma once

#include "trace_parts.h"

#define MAX_ARGUMENTS 128
#define MAX_VECTORS 8
#define MAX_CONTROL 512

/* The words of struct mmsghdr. All but the last are those of struct msghdr. */
enum {
	MSG_NAME,
	MSG_NAMELEN,
	MSG_IOV,
	MSG_IOVLEN,
	MSG_CONTROL,
	MSG_CONTROLLEN,
	MSG_FLAGS,
	MSG_LEN,
	MSG_WORDS,
};

/* Reads up to eight pointers or longs of the process into @work->words. A failure ends the part @open. */
INLINE bool read_words(struct work *work, struct open_part *open, u64 address, u32 count)
{
	if (bpf_probe_read_user(work->words, at_most(count * FRESH(work->word_size), sizeof(work->words)),
				(void *)address)) {
		FRESH(open->flags) = PL_PART_UNREADABLE;
		mark_unreadable(work);
		return false;
	}
	if (FRESH(work->word_size) == sizeof(u32)) {
#pragma unroll
		for (int i = MSG_WORDS - 1; i >= 0; i--)
			FRESH(work->words[i]) = ((volatile u32 *)work->words)[i];
	}
	return true;
}

static long put_argument(u32 index, struct job *job)
{
	struct work *work = job->work;

	if (!read_words(work, &work->outer, work->list + (u64)index * work->word_size, 1))
		return STOP;
	if (!work->words[0]) {
		work->outer.flags = 0;
		return STOP;
	}
	if (index == MAX_ARGUMENTS || !has_room(work, 0))
		return STOP;
	put_string(work, work->words[0], PL_TRACE_MAX_PATH);
	return GO_ON;
}

/* Leaves in the inner part's flags how the vectors ended. */
static long put_vector(u32 index, struct job *job)
{
	struct work *work = job->work;
	u32 size = 2 * work->word_size;
	u64 address = work->vectors + (u64)index * size;

	if (index >= work->vector_count) {
		work->inner.flags = 0;
		return STOP;
	}
	if (index == MAX_VECTORS || !has_room(work, 64) || !read_words(work, &work->inner, address, 2))
		return STOP;
	put_bytes(work, address, size, size);

	u64 used = work->words[1] < work->bytes_left ? work->words[1] : work->bytes_left;

	FRESH(work->bytes_left) -= used;
	put_bytes(work, work->words[0], used, work->limit);
	return GO_ON;
}

/* An address of @size bytes, of which the call wrote no more than @room. */
INLINE void put_socket_address(struct work *work, u64 address, u32 size, u32 room)
{
	if (size && room == UNKNOWN_ROOM)
		put_unreadable(work, part_at(work, FRESH(work->length)));
	else
		put_bytes(work, address, size, room < PL_TRACE_MAX_ADDRESS ? room : PL_TRACE_MAX_ADDRESS);
}

/* A message of sendmsg() or recvmsg() fills the outer part. Each of several gets an inner one. */
static long put_message(u32 index, struct job *job)
{
	struct work *work = job->work;
	const struct pl_trace_capture *how = &job->request->plan.slots[at_most(work->slot, PL_TRACE_ARGS)];
	u32 words = how->method == PL_CAPTURE_MMSGHDR ? MSG_WORDS : MSG_LEN;
	u64 address = work->list + (u64)index * MSG_WORDS * work->word_size;

	if (index >= work->count) {
		work->outer.flags = 0;
		return STOP;
	}
	FRESH(work->size) = words * work->word_size;
	if (index >= PL_TRACE_MAX_MESSAGES || !has_room(work, 2 * MAX_CONTROL) ||
	    !read_words(work, &work->outer, address, words))
		return STOP;
	if (FRESH(how->method) == PL_CAPTURE_MMSGHDR) {
		open_part(work, &work->inner);
		if (how->flags & PL_CAPTURE_FILLED)
			work->bytes_left = (u32)work->words[MSG_LEN];
	}
	put_bytes(work, address, FRESH(work->size), sizeof(work->words));
	put_socket_address(work, work->words[MSG_NAME], work->words[MSG_NAME] ? work->words[MSG_NAMELEN] : 0,
			   FRESH(how->flags) & PL_CAPTURE_FILLED ? *room_of(job->request, index)
								 : PL_TRACE_MAX_ADDRESS);
	if (work->words[MSG_CONTROL] && work->words[MSG_CONTROLLEN])
		put_bytes(work, work->words[MSG_CONTROL], work->words[MSG_CONTROLLEN], MAX_CONTROL)->flags |=
			PL_PART_CONTROL;
	work->vectors = work->words[MSG_IOV];
	work->vector_count = work->words[MSG_IOVLEN];
	work->inner.flags = PL_PART_CUT;
	bpf_loop(MAX_VECTORS + 1, put_vector, job, 0);
	if (FRESH(how->method) == PL_CAPTURE_MMSGHDR) {
		close_part(work, &work->inner);
		return GO_ON;
	}
	work->outer.flags = work->inner.flags;
	return STOP;
}

INLINE void put_list(struct job *job, const struct pl_trace_capture *how, u64 address)
{
	struct work *work = job->work;
	const u64 *values = job->request->values;
	u32 count = values[how->count_slot % (PL_TRACE_SLOTS + 1)];

	/* Vectors that the call filled hold no more than its result says. */
	work->bytes_left = how->flags & PL_CAPTURE_FILLED ? values[PL_TRACE_RESULT_SLOT] : ~0ULL;
	work->list = work->vectors = address;
	work->vector_count = count;
	work->count = how->method == PL_CAPTURE_MMSGHDR ? count : 1;
	open_part(work, &work->outer);
	if (FRESH(how->method) == PL_CAPTURE_ARGV) {
		bpf_loop(MAX_ARGUMENTS + 1, put_argument, job, 0);
	} else if (FRESH(how->method) == PL_CAPTURE_IOVEC) {
		work->inner.flags = PL_PART_CUT;
		bpf_loop(MAX_VECTORS + 1, put_vector, job, 0);
		work->outer.flags = work->inner.flags;
	} else {
		bpf_loop(PL_TRACE_MAX_MESSAGES + 1, put_message, job, 0);
	}
	close_part(work, &work->outer);
}
