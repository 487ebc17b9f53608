/*
 * What trace.bpf.c and user space agree on. The kernel side knows no system call: a plan for each number tells it what
 * to capture. Parts are stored in recordings, so their layout and flags never change.
 */
#pragma once

#define PL_TRACE_ARGS 6
#define PL_TRACE_RESULT_SLOT PL_TRACE_ARGS
#define PL_TRACE_SLOTS (PL_TRACE_ARGS + 1)
#define PL_TRACE_NETLINK_SLOT PL_TRACE_SLOTS /* of a part that holds struct pl_trace_netlink */
#define PL_TRACE_NUMBERS 512		     /* the plan after the last is for every other number */
#define PL_TRACE_MAX_PATH 4096
#define PL_TRACE_MAX_PREVIEW 1024
#define PL_TRACE_MAX_ADDRESS 128
#define PL_TRACE_MAX_MESSAGES 8
#define PL_TRACE_MAX_OPERATIONS 512

/* An event's data is a run of parts, each followed by @size bytes. */
struct pl_trace_part {
	u8 slot; /* the argument's index, or PL_TRACE_RESULT_SLOT */
	u8 flags;
	u16 size;
};

enum pl_trace_part_flag {
	PL_PART_CUT = 1 << 0,	     /* there was more */
	PL_PART_UNREADABLE = 1 << 1, /* in a part made of parts: the rest was */
	PL_PART_FROM_IMAGE =
		1 << 2,		  /* an argument of exec, as the new program got it; argv is then strings with NULs */
	PL_PART_DELETED = 1 << 3, /* a descriptor's file */
	PL_PART_PSEUDO = 1 << 4,  /* a descriptor with no path: struct pl_trace_pseudo_file, then a name */
	PL_PART_CONTROL = 1 << 5, /* the control messages of a message */
};

struct pl_trace_pseudo_file {
	u64 magic; /* of its file system */
	u64 inode;
};

struct pl_trace_socket_end {
	u32 id;	  /* a port, a Unix socket's inode, or a netlink port id; 0 for none */
	u32 size; /* of a Unix socket's name */
	u8 address[108];
};

/* Follows the name of a socket's pseudo file, which is that of its protocol. Older recordings lack it. */
struct pl_trace_socket {
	u16 family;
	u16 protocol;
	struct pl_trace_socket_end local, peer;
};

/* The call's data are netlink messages. They are captured beyond @preview, the limit of any other buffer. */
struct pl_trace_netlink {
	u16 protocol;
	u16 preview;
};

/* The count is the value in the slot @count_slot. */
enum pl_trace_method {
	PL_CAPTURE_NOTHING,
	PL_CAPTURE_STRING,   /* up to @size bytes, without its NUL */
	PL_CAPTURE_FIXED,    /* @size bytes */
	PL_CAPTURE_COUNTED,  /* as many units as the count says, up to @size bytes */
	PL_CAPTURE_RETURNED, /* the same, and no more units than the result says */
	PL_CAPTURE_BITS,     /* as many bits as the count says */
	PL_CAPTURE_ADDRESS,  /* the count points to the length, as for a socket address that the call fills in */
	PL_CAPTURE_FD,	     /* the path's components, innermost first, each with its NUL */
	PL_CAPTURE_DIRFD,    /* the same, and AT_FDCWD is the current directory */
	/* These are made of parts, and a call has one of them at most. */
	PL_CAPTURE_ARGV,    /* a part for each string */
	PL_CAPTURE_IOVEC,   /* two parts for each vector: the struct, and up to @size bytes */
	PL_CAPTURE_MSGHDR,  /* parts for the struct, its address and any control messages, and then as for IOVEC */
	PL_CAPTURE_MMSGHDR, /* a part for each message, made as for MSGHDR */
};

enum pl_trace_capture_flag {
	PL_CAPTURE_FILLED = 1 << 0,	/* the call writes it */
	PL_CAPTURE_PAYLOAD = 1 << 1,	/* it goes through the socket that is the first argument */
	PL_CAPTURE_LONG_COUNT = 1 << 2, /* its count has 64 bits */
};

struct pl_trace_capture {
	u8 method;
	u8 flags;
	u8 unit;
	u8 count_slot;
	u16 size;
};

enum pl_trace_plan_flag {
	PL_PLAN_SELECTED = 1 << 0,
	PL_PLAN_NEVER_RETURNS = 1 << 1,
	PL_PLAN_FORKS = 1 << 2,
	PL_PLAN_EXECS = 1 << 3,
	PL_PLAN_LOSES_NUMBER = 1 << 4, /* it may return as the call -1 */
};

struct pl_trace_plan {
	u8 flags;
	/* When to capture: a bit for each slot. */
	u8 at_entry;
	u8 at_success;
	u8 at_positive;	 /* a result above 0 */
	u8 at_interrupt; /* of a sleep that can be resumed */
	/* The lengths of @room_count socket addresses are read at the entry, from this far behind a slot's pointer. */
	u8 room_count;
	u8 room_slot;
	u8 room_offset;
	/* Unless the mask is 0, these bits of a slot name an operation, which may have a plan of its own. */
	u32 operation_mask;
	u8 operation_slot;
	struct pl_trace_capture slots[PL_TRACE_SLOTS];
} __attribute__((aligned(8)));

/* Of the map "operations", whose values are plans. */
struct pl_trace_operation {
	u16 is_compat;
	u16 number;
	u32 operation;
};

/* The one value of the map "setup". Its arrays are of the native ABI, and then of the 32-bit one. */
struct pl_trace_setup {
	u32 abis[2]; /* enum pl_abi */
	struct pl_trace_plan plans[2][PL_TRACE_NUMBERS + 1];
	/* Written by the kernel side. */
	u64 has_begun;
	u64 count_rows;
	u64 missed; /* calls for which the kernel had no memory */
};

/* Of the map "counts". */
struct pl_trace_count_key {
	s32 tid; /* negative in a CPU's row */
	u32 abi;
	s32 number;
};

struct pl_trace_count {
	u64 calls;
	u64 errors;
	u64 timed; /* the calls that have a duration */
	u64 total;
	u64 min;
	u64 max;
};

static inline int pl_trace_is_error(s64 result)
{
	return result < 0 && result >= -4095;
}

static inline void pl_trace_count_duration(struct pl_trace_count *count, u64 duration)
{
	if (!count->timed++ || duration < count->min)
		count->min = duration;
	if (duration > count->max)
		count->max = duration;
	count->total += duration;
}
