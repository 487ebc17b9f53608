/* This machine's general registers under each of their numberings: DWARF's, the assembler's, pt_regs' and perf's. */
#pragma once

#include "base/types.h"

#define PL_MAX_REGISTERS 33

/* These hold on any machine that reads arm64's recordings. DWARF and perf give its link register the same number. */
#define PL_ARM64_LINK_REGISTER 30
#define PL_ARM64_CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

struct pl_register {
	const char *names; /* the assembler's, for the whole and for its low parts, each between blanks */
	int offset;	   /* in struct pt_regs */
	int perf_index;	   /* its bit in sample_regs_user */
};

/* Registers are named by their DWARF numbers, which index @registers. */
struct pl_machine {
	u16 elf_machine;
	const char *name; /* as uname(2) gives it */
	u32 register_count;
	struct pl_register registers[PL_MAX_REGISTERS];
	u32 ip, sp, fp;
	u32 argument_count;
	u32 arguments[8]; /* where C passes integers */
	u32 go_argument_count;
	u32 go_arguments[16]; /* where Go does */
	u32 result;
	u32 stack_arguments;	    /* how far above sp the other arguments start, at a function's entry */
	bool result_takes_argument; /* a large result's address is passed as a hidden first argument */
	u64 code_address_mask;	    /* removes pointer authentication from a return address */
	/* The sample_regs_user that a frame pointer walk needs beside it: the link register's bit, or 0. */
	u64 link_register_mask;
	bool has_pointer_tags; /* the CPU ignores an address's top byte, and allocators keep tags there */
};

extern const struct pl_machine pl_machine;

/* The DWARF number of the register with the @length bytes at @name for a name, or -1. */
int pl_register_by_name(const char *name, size_t length);
/* The sample_regs_user that asks for all of them. */
u64 pl_register_mask(void);
