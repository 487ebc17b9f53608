/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * A plan says how to build one event's record from a probe's registers and the memory that they lead to. It is a list
 * of steps, which src/values/steps.c writes and capture.h runs. One program thus serves every function of a glob.
 */
#pragma once

/* Of a value that may be missing. Recordings hold these. */
enum pl_state {
	PL_STATE_ABSENT, /* what holds it is missing, it is another variant, or the vector is shorter */
	PL_STATE_PRESENT,
	PL_STATE_NULL,
	PL_STATE_UNREADABLE,
	PL_STATE_OPTIMISED_OUT,
	PL_STATE_IN_FLOAT_REGISTER,
	PL_STATE_TOO_LARGE,
	PL_STATE_COUNT,
};

/* The buffer has the record, and then room in which to put together a value that was in registers. */
#define PL_CAPTURE_SIZE 16384
#define PL_CAPTURE_WORK_SIZE 512
#define PL_CAPTURE_WORK (PL_CAPTURE_SIZE - PL_CAPTURE_WORK_SIZE)
/* The most bytes that one step reads. */
#define PL_STEP_MAX_SIZE 4096
#define PL_CAPTURE_SLOTS 32
#define PL_CAPTURE_REGISTERS 64

/* A slot is a variable of 64 bits. "Memory" is what lies at the address in the slot @from, plus @number. */
enum pl_step_kind {
	PL_STEP_SET,	      /* slot = number */
	PL_STEP_ADD_REGISTER, /* slot += the saved register @from, times number */
	PL_STEP_ADD_THREAD,   /* slot += the word at the offset number in the current task */
	PL_STEP_ADD,	      /* slot += the slot @from, times number */
	PL_STEP_DIVIDE,	      /* slot /= number */
	PL_STEP_ADD_NUMBER,
	PL_STEP_EXTEND,	   /* widens the low @size bits of the slot, with their sign if number is 1 */
	PL_STEP_FIND_WORK, /* slot = the address of the buffer's byte @to */
	PL_STEP_STORE,	   /* the 8 bytes at @to in the buffer = slot */
	PL_STEP_MARK,	   /* the byte at @to = number */
	/* If these cannot read, they set the byte at @state and go on at @next. Without a state, the record is lost. */
	PL_STEP_LOAD,	      /* slot = @size bytes of memory */
	PL_STEP_COPY,	      /* @size bytes at @to = memory */
	PL_STEP_TEXT,	      /* appends the text up to a NUL, of at most @size bytes, and puts its locator at @to */
	PL_STEP_COUNTED_TEXT, /* the same for as many bytes as the slot says */
	/* These go on at @next. */
	PL_STEP_SKIP_IF_NULL, /* and sets the byte at @state */
	PL_STEP_SKIP_IF_EQUAL,
	PL_STEP_SKIP_UNLESS_EQUAL,
	PL_STEP_SKIP_UNLESS_ABOVE,
};

struct pl_step {
	unsigned long long number;
	unsigned char kind, slot, from;
	unsigned char in_kernel; /* the memory may be the kernel's */
	unsigned short size, to, state, next;
};

/* A program's table has one for each number that a cookie may hold, and then all their steps. */
struct pl_plan_head {
	unsigned int first_step; /* in bytes from this head */
	unsigned short step_count;
	unsigned short size; /* of the record, before any text */
	unsigned int event;  /* its index in the catalog; for a call that is only counted, its function's number */
	unsigned int unused;
};

/* The interpreter's memory. */
struct pl_capture {
	unsigned long long slots[PL_CAPTURE_SLOTS];
	unsigned long long registers[PL_CAPTURE_REGISTERS];
	unsigned long long steps; /* their address */
	struct pl_step step;
	unsigned int next, count, size, is_lost;
	unsigned int unused; /* as in a sample, the record starts 4 bytes past a word */
	unsigned char buffer[PL_CAPTURE_SIZE + PL_STEP_MAX_SIZE + 12];
};
