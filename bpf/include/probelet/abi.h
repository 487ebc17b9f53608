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
#define PL_OPTIONAL_TAG "probelet:optional"
#define PL_ABSENT_TAG "probelet:absent"		      /* optional, and the kernel that it was compiled on lacked it */
#define PL_READS_STRINGS_TAG "probelet:reads_strings" /* at a system call's entry, through args */
/*
 * Followed by "NAME,NAME": arguments that a probe's system calls have at different positions. The function gets them
 * after the six that go by position.
 */
#define PL_MOVED_TAG "probelet:moved:"
#define PL_MAX_MOVED 5
/*
 * Followed by "NAME:WORD:SIGNATURE;" for each variable of the traced program that a user probe reads: the function gets
 * it from that word of its arguments on. src/values/signature.h says what a signature covers. ":MEMBER" may follow
 * the signature, once for each member, if the script reads only those.
 */
#define PL_VARIABLES_TAG "probelet:variables:"
/*
 * On a struct of the traced program, followed by "SIGNATURE:FUNCTION:VARIABLE:MEMBER...", which is the way to it from a
 * probe. A struct that the script names has PL_ROUTE_BY_NAME and that name in place of the variable. On a member,
 * followed by its signature.
 */
#define PL_PROGRAM_TYPE_TAG "probelet:program:"
#define PL_ROUTE_BY_NAME "="
/* Beside that, on a struct of which the script may hold a copy, or take the size. */
#define PL_COPIED_TAG "probelet:copied"
/* A part of such a struct that moves only as a whole: text, a vector, or a run of bitfields. */
#define PL_FIXED_STRUCT_PREFIX "pl_fixed__"
/* A variable of this name and a declaration's name points to its type: an event's struct, or a key. */
#define PL_TYPE_VARIABLE_PREFIX "pl_type__"
/* With a declaration's number: a function's variable that points to the type of the value that it adds to a map. */
#define PL_UNIT_VARIABLE_PREFIX "pl_unit__"
/* An enumerator is shown without this. */
#define PL_ENUMERATOR_PREFIX "pl_named__"
/* Followed by "SYSTEM__NAME", or by the probe's function if the struct is made for that probe alone. */
#define PL_TRACEPOINT_STRUCT_PREFIX "pl_tp__"
/* Followed by the probe's function: the args of any other kind of probe. */
#define PL_ARGS_STRUCT_PREFIX "pl_args__"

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
	PL_CALL_TIMER_KEEP = 15,      /* (u64 index, u64 value), just after a start */
	PL_CALL_TIMER_KEPT = 16,      /* (u64 index) -> value, once, just after the matching stop */
	PL_CALL_READ = 17, /* (void *to, u32 size, any address) -> negative on failure; the operand is 1 for a string */
	PL_CALL_UNREADABLE_KEY = 18,   /* () counts one for the map */
	PL_CALL_UNREADABLE_VALUE = 19, /* () counts one for the script */
	PL_CALL_MEMORY = 20,	    /* () -> PL_WORK_MEMORY_SIZE bytes, whose contents the verifier does not follow */
	PL_CALL_PROBE_NAME = 21,    /* (char name[PL_PROBE_NAME_SIZE]) -> 1 if only the function's address can tell */
	PL_CALL_AGGREGATE_GET = 22, /* (const key *, enum pl_aggregate_part) -> s64 */
	PL_CALL_CLEAR = 23,
	PL_CALL_CLEAN_KEY = 24,	  /* (a HASH's key *) zeroes a struct's padding, and what follows its strings */
	PL_CALL_TEXT_MEMORY = 25, /* () -> PL_TEXT_MEMORY_SIZE bytes; each operand has its own */
	PL_CALL_BEGIN_HOLD = 26,
	PL_CALL_END_HOLD = 27, /* (u64 keeps) */
	/* Only the objects inside probelet make these calls, so they may change. */
	PL_CALL_IDS_OF = 0xf0,	   /* (task *) -> tid << 32 | pid, as a sample has them */
	PL_CALL_SUBMIT_FOR = 0xf1, /* (const struct *event, u64 ids): with those ids, no stack and no filter */
};

#define PL_WORK_MEMORY_SIZE 64
#define PL_TEXT_MEMORY_SIZE 4096
#define PL_PROBE_NAME_SIZE 64

/* The names end as stats_get() spells them. */
enum pl_aggregate_part {
	PL_PART_total = 0,
	PL_PART_taken_total = 1, /* which then starts again from 0 */
	PL_PART_count = 2,
	PL_PART_sum = 3,
	PL_PART_min = 4,
	PL_PART_max = 5,
	PL_PART_avg = 6,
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
	PL_DECLARATION_FINE_HIST = 10, /* values as for HIST */
	/*
	 * These stand in a function. Their text is the macro's arguments as written, and their type variables end in
	 * their number.
	 */
	PL_DECLARATION_SHOW = 11,
	PL_DECLARATION_BY =
		12, /* values: the aggregate's kind; whether a value precedes the keys. PL_CALL_SCRATCH gives a key */
	PL_DECLARATION_UNIT =
		13, /* of a value that is added to an aggregate. The text starts with its name and a NUL */
};

/* The most keys of an aggregate whose script gives no number. A fine histogram is large, so it gets fewer. */
#define PL_DEFAULT_KEYS(kind) ((kind) == PL_DECLARATION_FINE_HIST ? 512 : 4096)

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
