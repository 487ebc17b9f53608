/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * What a compiled script and probelet agree on. Objects outlive releases, so nothing here ever changes its meaning, and
 * nothing here is a ring layout, a target-set layout or a system call number.
 *
 * Three sets of names are just as fixed, though they are written where they are used: the kinds in the probe macros'
 * sections, such as "syscall_enter"; the typedefs of display hints, "pl_as_NAME"; and the variables
 * "pl_built_for_NAME", which record the architecture.
 */
#pragma once

/* A probe macro's section is "probelet/KIND/ARGUMENT COUNT/TARGET". Its function gets (context, u64 arguments[]). */
#define PL_SECTION_PREFIX "probelet/"
#define PL_DECLARATION_SECTION ".probelet"
#define PL_ANY_TASK_TAG "probelet:any_task"
/* A variable of this name and a declaration's name points to its type: an event's struct, or a key. */
#define PL_TYPE_VARIABLE_PREFIX "pl_type__"
#define PL_TRACEPOINT_STRUCT_PREFIX "pl_tp__"

/* A call that looks like a helper's, and that the loader replaces. @number names a declaration, or is an operand. */
#define PL_CALL_BASE 0x70000000
#define PL_CALL_ID(call, number) (PL_CALL_BASE | (call) << 16 | (number))
/* Ours end here. libbpf marks a call that it cannot resolve with a number from 2,000,000,000 up. */
#define PL_CALL_LAST PL_CALL_ID(0xff, 0xffff)

enum pl_call {
	PL_CALL_SUBMIT = 1,  /* (const struct *event) */
	PL_CALL_SCRATCH = 2, /* () -> struct *event */
	PL_CALL_PRINT = 3,   /* (const u64 arguments[]) */
	PL_CALL_STOP = 4,
	PL_CALL_SNAPSHOT = 5,
	PL_CALL_IS_TARGET = 6,	 /* (the kernel's thread id) -> bool */
	PL_CALL_CURRENT_IDS = 7, /* () -> pid << 32 | tid */
	PL_CALL_MARK = 8,	 /* (const char *name, s64 value); the operand is an enum pl_mark */
	PL_CALL_STACK = 9,	 /* () -> u64; the operand is of PL_STACK_ bits */
	PL_CALL_AGGREGATE = 10, /* (const key *, u64 value, bool negative); an array key is passed as a pointer to it */
	PL_CALL_TIMER_START = 11,
	PL_CALL_TIMER_STOP = 12, /* () -> nanoseconds, or -1 */
	PL_CALL_EMIT = 13, /* as SUBMIT, for an event that is all initialised, and aligned and padded to 8 bytes */
	PL_CALL_CURRENT_SYSCALL = 14, /* () -> its number, with the top one of 32 bits set for the 32-bit ABI */
};

enum pl_mark {
	PL_MARK_SPAN_BEGIN = 0,
	PL_MARK_SPAN_END = 1,
	PL_MARK_COUNTER = 2,
};

#define PL_STACK_KERNEL 1
#define PL_STACK_USER 2

enum pl_declaration_kind {
	PL_DECLARATION_PARAM = 1, /* text: the name, a NUL, the help */
	PL_DECLARATION_EVENT = 2,
	PL_DECLARATION_PRINT = 3, /* text: the format. values: the argument count; a bit for each 64-bit argument */
	PL_DECLARATION_HASH = 4,
	PL_DECLARATION_HIST = 5,	/* values, as for the next three: the most keys, or 0 when it has no key */
	PL_DECLARATION_LINEAR_HIST = 6, /* then min, max, step */
	PL_DECLARATION_COUNTS = 7,
	PL_DECLARATION_STATS = 8,
	PL_DECLARATION_TIMER = 9,
};

/* Each object in PL_DECLARATION_SECTION is this, and then a text, which is the name unless its kind says otherwise. */
struct pl_declaration_head {
	unsigned int kind;
	unsigned int number;
	long long values[4];
};

/* What a probe on every system call gets: the probe of target "*", which is probelet's own and not for scripts. */
struct pl_system_call {
	unsigned long long args[6];
	long long ret; /* at exit only */
	long long number;
	unsigned long long is_compat;
};
