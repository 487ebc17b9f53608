/* Decodes this machine's instructions with Capstone, as far as it takes to follow a function's control flow. */
#pragma once

#include "base/types.h"

enum pl_instruction_kind {
	PL_INSTRUCTION_PLAIN,
	PL_INSTRUCTION_NOP,
	PL_INSTRUCTION_CALL,
	PL_INSTRUCTION_JUMP,
	PL_INSTRUCTION_BRANCH, /* a conditional jump */
	PL_INSTRUCTION_RETURN,
	PL_INSTRUCTION_TRAP, /* nothing runs after it */
};

/* Registers have Capstone's numbers here, and 0 stands for none. */
struct pl_instruction {
	enum pl_instruction_kind kind;
	u32 size;
	u64 target; /* of a direct call, jump or branch; else 0 */

	/* An indirect call or jump has at most one of these. */
	u64 slot;    /* the address of the pointer that it goes through */
	u64 table;   /* the address of the array of pointers that it indexes */
	u32 through; /* the register that holds its target */

	/* By these, a jump through a register shows that it comes from a switch's table of offsets. */
	u32 written; /* the register that a plain instruction sets */
	bool is_sum; /* and to the sum of two registers */
};

struct pl_decoder;

struct pl_decoder *pl_decoder_new(void);
void pl_decoder_free(struct pl_decoder *decoder);

/* @code has the @size bytes from @address on. False for an instruction that Capstone does not know. */
bool pl_decode(struct pl_decoder *decoder, const u8 *code, size_t size, u64 address,
	       struct pl_instruction *instruction);

/*
 * Whether the instruction that was decoded last is known to use nothing but general registers and the flags, and never
 * to fault. If so, adds the pl_register_bit() of what it writes to @changed.
 */
bool pl_decoded_only_computes(const struct pl_decoder *decoder, u64 *changed);

typedef struct pl_decoder pl_decoder;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_decoder, pl_decoder_free)

struct cs_insn;

/* Two functions that do nothing, by how the kernel gets past a probe on their first instruction. */
struct pl_trial_code {
	u8 emulated[8], stepped[8];
};

/* Bytes at @from that would jump to @to, call it or take its address, if they are an instruction. */
struct pl_reference {
	u64 from, to;
	bool is_short; /* a jump of so few bytes that others often look like it */
};

typedef void (*pl_reference_fn)(void *data, const struct pl_reference *reference);

/* What an architecture adds to Capstone. */
struct pl_arch_code {
	int capstone_arch, capstone_mode;
	void (*describe)(const struct cs_insn *decoded, struct pl_instruction *instruction);
	/* Optional. Describes an instruction that Capstone does not know, if it can. */
	bool (*describe_unknown)(const u8 *code, size_t size, struct pl_instruction *instruction);
	/* Optional. Whether the kernel would accept a probe on the instruction, and then run it wrongly. */
	bool (*is_broken_by_probe)(const u8 *code, size_t size);
	/* Whether the kernel carries out the instruction itself when it is probed, and so saves a single step. */
	bool (*is_emulated_by_probe)(const u8 *code, size_t size);
	/* Both or neither, for symbols/head.h. The second tries every byte of @code, which is at @address. */
	bool (*only_computes)(const struct cs_insn *decoded, u64 *changed);
	void (*find_references)(const u8 *code, size_t size, u64 address, pl_reference_fn take, void *data);
	struct pl_trial_code trial;
};

extern const struct pl_arch_code pl_code_x86_64, pl_code_arm64;
