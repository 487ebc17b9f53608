/*
 * All that probelet's user space knows of an architecture. Every one is compiled in, because recordings and ELF files
 * are read on any machine. Code outside this directory asks these descriptions, and never which architecture it is on.
 * The BPF side is in arch.bpf.h.
 */
#pragma once

#include "base/types.h"

#define PL_MAX_REGISTERS 33
#define PL_SYSCALL_ARGS 6

enum pl_abi {
#define PL_ABI(constant, name, word_size) PL_ABI_##constant,
#include "arch/abis.def"
#undef PL_ABI
	PL_ABI_COUNT,
};

struct pl_register {
	const char *names; /* the assembler's, for the whole and for its low parts, each between blanks */
	int offset;	   /* in struct pt_regs */
	int perf_index;	   /* its bit in sample_regs_user */
};

/* How the kernel takes system calls. Offsets are into the user's struct pt_regs. */
struct pl_arch_syscalls {
	/* An architecture that has no 32-bit ABI names its own twice, and has no @compat_mask. */
	enum pl_abi abi, compat_abi;
	const char *number_member; /* in the kernel's struct pt_regs */
	s16 number_offset;
	s16 argument_offsets[PL_SYSCALL_ARGS];
	s16 compat_argument_offsets[PL_SYSCALL_ARGS];
	/* A call is of the 32-bit ABI when this member of struct thread_info has one of these bits. */
	const char *compat_member;
	u32 compat_mask;
	/* What the kernel's functions for the calls start with. The second may be NULL. */
	const char *prefix, *compat_prefix;
};

struct pl_offset_range {
	int first, last;
};

/* By which a BPF object shows that it was built for this architecture: see object/architecture.c. */
struct pl_arch_signs {
	const char *symbol;	   /* the symbol that <probelet.h> defines */
	const char *type_names[2]; /* among the types of its saved registers, and not among another's */
	/* Of the registers that programs read there, and hardly ever on another. */
	struct pl_offset_range offsets[3];
};

struct pl_arch_code;
struct pl_operand_parser;

/* Registers are named by their DWARF numbers, which index @registers. */
struct pl_arch {
	const char *name;	  /* as uname(2) and recordings give it */
	const char *display_name; /* as people call it */
	u16 elf_machine;

	u32 register_count;
	struct pl_register registers[PL_MAX_REGISTERS];
	u32 registers_size; /* of the struct that a probe has as its context */
	u32 ip, sp, fp;
	/* Whether a call leaves its return address in @link_register, and not on the stack. */
	bool has_link_register;
	u32 link_register;
	/*
	 * Where the vDSO's return from a signal has no unwinding rules: its name, and where above sp the registers are.
	 */
	const char *signal_return;
	u32 signal_registers;
	u64 code_address_mask; /* removes pointer authentication from a return address */
	bool has_pointer_tags; /* the CPU ignores an address's top byte, and allocators keep tags there */

	/* The calling conventions. */
	u32 argument_count;
	u32 arguments[8]; /* where C passes integers */
	u32 go_argument_count;
	u32 go_arguments[16]; /* where Go does */
	u32 go_float_argument_count;
	u32 goroutine; /* where Go keeps the current one */
	u32 result, second_result;
	/*
	 * How C passes a small struct. If true, each of its words goes into an integer or a floating-point register,
	 * and a large struct is copied to the stack. If false, all of it goes into one kind, and a large one by its
	 * address.
	 */
	bool sorts_struct_words;
	u32 stack_arguments;	    /* how far above sp the other arguments start, at a function's entry */
	bool result_takes_argument; /* a large result's address is passed as a hidden first argument */
	struct pl_arch_syscalls syscalls;

	/* Its ELF files. */
	u32 plt_header_size, plt_entry_size;
	const char *thread_pointer_member; /* of the kernel's struct thread_struct */
	u32 ifunc_relocation;		   /* the type of a relocation whose value an IFUNC of the file chooses */
	const struct pl_arch_code *code;   /* see arch/instruction.h */
	/* Optional. Whether a function's @code is only a jump. If so, gives the distance from its end to the target. */
	bool (*is_only_jump)(const u8 *code, size_t size, s64 *distance);
	/* Reads the assembler's text of a USDT argument (arch/operand.h). */
	bool (*parse_operand)(struct pl_operand_parser *parser);

	/* Compiling scripts for it. */
	const char *bpf_target; /* what follows __TARGET_ARCH_ in libbpf's macro */
	const char *multiarch;	/* Debian's directory of its headers, under /usr/include */
	struct pl_arch_signs signs;
};

#define PL_ARCH(name) extern const struct pl_arch pl_arch_##name;
#include "arch/archs.def"
#undef PL_ARCH

/* The one that probelet runs on. The build defines PL_NATIVE_ARCH. */
#define pl_machine PL_NATIVE_ARCH

/* Ends with NULL. */
extern const struct pl_arch *const pl_archs[];

/* These give NULL for an architecture that probelet does not know. @name may be NULL. */
const struct pl_arch *pl_arch_by_name(const char *name);
const struct pl_arch *pl_arch_by_elf_machine(u16 elf_machine);

/* The DWARF number of this machine's register that has the @length bytes at @name for a name, or -1. */
int pl_register_by_name(const char *name, size_t length);
/* In a set of registers, the bit of the one at @offset in struct pt_regs. */
static inline u64 pl_register_bit(int offset)
{
	return 1ULL << (offset / sizeof(u64));
}

/* The sample_regs_user that asks for all of this machine's registers. */
u64 pl_register_mask(void);
/* The sample_regs_user that a walk of the frame pointers needs beside it: the link register's bit, or 0. */
u64 pl_link_register_mask(const struct pl_arch *arch);
