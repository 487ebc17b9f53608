/*
 * The control flow of one function, read from its machine code: where a call of it ends, and where it jumps back to its
 * first instruction. Every address here is the start of an instruction.
 */
#pragma once

#include "symbols/binary.h"
#include "symbols/dynamic.h"

struct pl_instruction;

struct pl_return {
	u64 address;
	bool is_own; /* and not in a function that this one jumps to, whose other callers return there too */
};

/* A tail call whose return instructions are not known. The stack and the return address are as at the entry there. */
struct pl_tail_jump {
	u64 address;
	struct pl_linked_function callee; /* all zero when it is not known */
};

/* A jump to the first instruction of a function. */
struct pl_edge {
	u64 address, target;
	u64 not_taken; /* where it goes on if it is conditional; else 0 */
};

struct pl_flow {
	GArray *returns;	 /* struct pl_return */
	GArray *tail_jumps;	 /* struct pl_tail_jump */
	GArray *back_edges;	 /* struct pl_edge: to this function's own */
	GArray *tail_edges;	 /* struct pl_edge: to that of another one whose returns are listed */
	GArray *callees;	 /* u64: the functions of this file that its own code calls or jumps to */
	bool is_incomplete;	 /* some of its code could not be read, so the lists may lack entries */
	bool has_computed_jumps; /* a switch, or a jump through a pointer */
};

/* Without @follow_jumps it reads only the function's own code, and @returns lacks those of its tail calls. */
struct pl_flow *pl_flow_new(struct pl_binary *binary, u64 entry, bool follow_jumps);
void pl_flow_free(struct pl_flow *flow);

typedef struct pl_flow pl_flow;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pl_flow, pl_flow_free)

/* Whether the code of the function that holds @address has an instruction that starts there. */
bool pl_flow_starts_instruction(struct pl_binary *binary, u64 address);
/* Decodes the instruction that has a byte at @address. False if that cannot be told. */
bool pl_flow_instruction_over(struct pl_binary *binary, u64 address, struct pl_instruction *instruction);
/* Whether the function at @entry runs straight to @address, and nothing that comes later jumps back to it. */
bool pl_flow_passes_once(struct pl_binary *binary, u64 entry, u64 address);
