/* How to find the caller of the code at one address, in a form that is quick to apply and to keep. */
#pragma once

#include "symbols/binary.h"

#define PL_MAX_SAVED_REGISTERS 12

enum pl_rule_kind {
	PL_RULE_FRAME_POINTER, /* the file has no table for it */
	PL_RULE_ROOT,	       /* a thread's outermost function */
	PL_RULE_PLAIN,	       /* the frame's address is a register plus an offset, and registers are saved beside it */
	PL_RULE_GENERAL,       /* any other rule of the table, which libdw has to give each time */
	PL_RULE_NO_FRAME,      /* the return address is where the call left it */
	PL_RULE_AFTER_CLONE,   /* the same in the parent, and the root in the child */
	PL_RULE_LINK_REGISTER, /* that register still has the return address, whether or not there is a frame */
	PL_RULE_GO,	       /* frame pointers, and for the innermost frame, its size */
	PL_RULE_SIGNAL,	       /* as struct pl_arch describes it */
	PL_RULE_UNKNOWN,
};

struct pl_unwind_rule {
	u8 kind;
	bool is_signal; /* the next frame was interrupted, and has made no call */
	u8 base;	/* register */
	u8 link;	/* the register that stands for the return address */
	s32 offset;
	union {
		struct {
			u8 saved_count;
			u8 saved[PL_MAX_SAVED_REGISTERS];
			s32 saved_at[PL_MAX_SAVED_REGISTERS]; /* from the frame's address */
		};
		struct {
			struct pl_binary *binary;
			u64 address;
		};
	};
};

/* It may refer to @binary. */
struct pl_unwind_rule pl_unwind_rule_at(struct pl_binary *binary, u64 address);

/* Whether, where @rule applies, the function has left its return address in the register with this DWARF @number. */
bool pl_unwind_returns_through(Dwarf_Frame *rule, int number);
