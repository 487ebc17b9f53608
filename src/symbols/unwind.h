/* Walks from a frame to its caller over a copy of the user stack. */
#pragma once

#include "arch/arch.h"
#include "symbols/unwind_rule.h"

struct pl_stack_piece {
	u64 address, size;
	const u8 *bytes;
};

/* A word that the walk's course depended on. */
struct pl_unwind_input {
	bool is_register;
	bool is_pointer; /* into the stack; otherwise it is a return address */
	u64 place;	 /* the register's DWARF number, or the word's address */
	u64 value;
};

/* Where a frame's value of a register is. It is read only if a rule needs it. */
struct pl_saved_register {
	enum {
		PL_SAVED_UNKNOWN,
		PL_SAVED_IN_REGISTER,
		PL_SAVED_ON_STACK,
		PL_SAVED_VALUE
	} kind;
	u64 word; /* the number of a register of the innermost frame, an address, or the value */
};

struct pl_unwinder {
	u64 ip, sp;
	bool is_return; /* @ip follows a call, so the code that is running is just before it */
	/* The caller sets these. */
	const struct pl_stack_piece *pieces;
	size_t piece_count;
	GArray *inputs; /* optional: gets each struct pl_unwind_input, in order */
	/* Private. */
	u64 innermost[PL_MAX_REGISTERS];
	struct pl_saved_register registers[PL_MAX_REGISTERS];
	bool came_by_frame_pointer;
};

enum pl_unwind_result {
	PL_UNWOUND_CALLER,
	PL_UNWOUND_ROOT, /* this frame has no caller */
	PL_UNWOUND_LOST, /* it has one, which cannot be found */
};

/* @values has one register for each bit of perf's @mask. False without the two that every walk needs. */
bool pl_unwind_start(struct pl_unwinder *unwinder, u64 mask, const u64 *values);
/* The same from a struct pt_regs. */
void pl_unwind_start_from_context(struct pl_unwinder *unwinder, const u64 *registers);
/* @rule is the one at the unwinder's ip, or one byte earlier if that is a return address. */
enum pl_unwind_result pl_unwind_step(struct pl_unwinder *unwinder, const struct pl_unwind_rule *rule);
