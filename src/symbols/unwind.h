/* Walks from a frame to its caller over a sample's copy of the user stack. It allocates nothing. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/arch.h"

struct pl_unwinder {
	u64 ip;
	bool is_return; /* @ip follows a call, so the code that is running is just before it */
	/* Private. */
	u64 registers[PL_MAX_REGISTERS];
	u64 known;
	const u8 *stack;
	u64 stack_start;
	u64 stack_size;
};

/* @values has one register for each bit of perf's @mask. @stack was copied from the stack pointer up. */
bool pl_unwind_start(struct pl_unwinder *unwinder, u64 mask, const u64 *values, const u8 *stack, size_t stack_size);
/* These return false at the outermost frame, and where the caller is beyond the copy. */
bool pl_unwind_step(struct pl_unwinder *unwinder, Dwarf_Frame *rule);
bool pl_unwind_step_by_frame_pointer(struct pl_unwinder *unwinder);

/* Whether, where @rule applies, the function has left its return address in the register with this DWARF @number. */
bool pl_unwind_returns_through(Dwarf_Frame *rule, int number);
