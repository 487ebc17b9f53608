/*
 * Puts parts into an event's data. What changes along the way lives in struct work and not in registers, and every
 * loop is a bpf_loop(): the verifier then checks a body once or twice, which keeps the start of a trace short.
 */
#pragma once

#include "trace_events.h"
#include "trace_kernel.h"

#define INLINE static inline __attribute__((always_inline))
#define FRESH(x) (*(volatile __typeof__(x) *)&(x))

#define DATA_ROOM (4 * PL_TRACE_MAX_PATH) /* a part starts within this */
#define DATA_SIZE (DATA_ROOM + PL_TRACE_MAX_PATH + 64)
#define UNKNOWN_ROOM (~0U)

/* What the body of a loop returns. */
enum {
	GO_ON,
	STOP,
};

/* A part that is being filled with others. */
struct open_part {
	u32 start;
	u32 flags;
};

struct work {
	u64 words[8]; /* as last read from the process */
	u64 list;     /* the address of the strings or the messages at hand */
	u64 count;    /* of those messages */
	u64 vectors;  /* likewise */
	u64 vector_count;
	u64 bytes_left; /* of the vectors' contents */
	u32 word_size;
	u32 size;
	u32 limit; /* of the slot at hand */
	u32 slot;
	u32 list_slot;
	u32 wanted;	/* a bit for each slot */
	u32 unreadable; /* likewise */
	struct open_part outer, inner;
	struct file *file;
	struct {
		struct dentry *dentry;
		struct vfsmount *mount;
	} at, root;
	/* The event's other fields go here, so that all the events share the rest. */
	u8 head[76];
	u32 length;
	u8 bytes[DATA_SIZE];
};

/* A call in progress. */
struct request {
	u64 values[PL_TRACE_SLOTS + 1]; /* the arguments, the result, and one more */
	struct pl_trace_plan plan;
	/* How much the caller offered for each socket address. The call overwrites that with how much it would need. */
	u32 rooms[PL_TRACE_MAX_MESSAGES];
};

/* What the body of a loop gets. */
struct job {
	struct work *work;
	struct request *request;
};

INLINE u64 at_most(u64 value, u64 limit)
{
	if (__builtin_constant_p(value))
		return value < limit ? value : limit;
	/* Keeps the compiler from checking one copy of the value and using another. */
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "i"(limit));
	return value;
}

/* For BPF_CORE_READ(). For each pointer that is loaded from a typed one, the verifier searches all the kernel's types.
 */
INLINE struct task_struct *untyped_task(void)
{
	return (void *)bpf_get_current_task();
}

INLINE u32 *room_of(struct request *request, u32 message)
{
	return &request->rooms[at_most(message, PL_TRACE_MAX_MESSAGES - 1)];
}

/* has_room() keeps @offset in range. The mask tells the verifier so, without a branch to follow. */
INLINE struct pl_trace_part *part_at(struct work *work, u32 offset)
{
	return (void *)&work->bytes[offset % DATA_ROOM];
}

INLINE bool has_room(struct work *work, u32 size)
{
	return FRESH(work->length) + size < DATA_ROOM;
}

INLINE void end_part(struct work *work, struct pl_trace_part *part, u32 flags, u32 size)
{
	*part = (struct pl_trace_part){ FRESH(work->slot), flags, size };
	FRESH(work->length) += sizeof(*part) + size;
}

INLINE void mark_unreadable(struct work *work)
{
	FRESH(work->unreadable) |= 1 << FRESH(work->slot);
}

INLINE void put_unreadable(struct work *work, struct pl_trace_part *part)
{
	mark_unreadable(work);
	end_part(work, part, PL_PART_UNREADABLE, 0);
}

/* Puts @size bytes, or only @limit of them. */
INLINE struct pl_trace_part *put_bytes(struct work *work, u64 address, u64 size, u32 limit)
{
	struct pl_trace_part *part = part_at(work, FRESH(work->length));

	part->flags = size > limit ? PL_PART_CUT : 0;
	FRESH(work->size) = size > limit ? limit : size;
	if (bpf_probe_read_user(part + 1, at_most(FRESH(work->size), PL_TRACE_MAX_PATH), (void *)address))
		put_unreadable(work, part);
	else
		end_part(work, part, FRESH(part->flags), FRESH(work->size));
	return part;
}

INLINE void put_string(struct work *work, u64 address, u32 limit)
{
	struct pl_trace_part *part = part_at(work, FRESH(work->length));
	long size = bpf_probe_read_user_str(part + 1, at_most(limit, PL_TRACE_MAX_PATH) + 2, (void *)address);

	if (size < 0)
		put_unreadable(work, part);
	else if (size > limit + 1)
		end_part(work, part, PL_PART_CUT, limit);
	else /* the size counts the NUL, but Linux 6.1 and 6.12 give 0 for an empty string */
		end_part(work, part, 0, size ? size - 1 : 0);
}

/* The part counts as cut until its filler says otherwise. */
INLINE void open_part(struct work *work, struct open_part *open)
{
	FRESH(open->start) = FRESH(work->length);
	FRESH(open->flags) = PL_PART_CUT;
	FRESH(work->length) += sizeof(struct pl_trace_part);
}

INLINE void close_part(struct work *work, struct open_part *open)
{
	u32 start = FRESH(open->start);
	struct pl_trace_part *part = part_at(work, start);

	*part = (struct pl_trace_part){ FRESH(work->slot), FRESH(open->flags),
					FRESH(work->length) - start - sizeof(*part) };
}
