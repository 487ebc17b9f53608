/* DWARF's location expressions. Each simple operation has several spellings, and these recognise them all. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "symbols/location.h"
#include "symbols/places.h"

static inline bool pl_op_is_constant(const Dwarf_Op *op, u64 *value)
{
	bool is_literal = op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31;

	*value = is_literal ? (u64)op->atom - DW_OP_lit0 : op->number;
	return is_literal || (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts);
}

/* "The variable is in this register." */
static inline bool pl_op_is_register(const Dwarf_Op *op, u64 *number)
{
	*number = op->atom == DW_OP_regx ? op->number : (u64)op->atom - DW_OP_reg0;
	return op->atom == DW_OP_regx || (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31);
}

/* "Push this register's value plus an offset." */
static inline bool pl_op_is_register_offset(const Dwarf_Op *op, u64 *number, s64 *offset)
{
	*number = op->atom == DW_OP_bregx ? op->number : (u64)op->atom - DW_OP_breg0;
	*offset = (s64)(op->atom == DW_OP_bregx ? op->number2 : op->number);
	return op->atom == DW_OP_bregx || (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31);
}

/* Where a variable, or a part of it, is. */
struct pl_storage {
	struct pl_location location; /* its size and sign are not set */
	bool in_memory;		     /* @location gives its address, and not its value */
	u64 offset;		     /* of the wanted bytes from there */
	bool is_listed; /* the compiler says where it is at each instruction, and not once for the function */
	bool uses_ip;	/* it counts from the probed instruction */
};

/* The storage of the byte at @offset in @variable, at @site. A failure's message completes "'x' ...". */
bool pl_storage_of(struct pl_binary *binary, const struct pl_place *site, Dwarf_Die *variable, u64 offset,
		   struct pl_storage *storage, GError **error);

enum pl_whereabouts {
	PL_KNOWN_PLACE,
	PL_OPTIMISED_OUT,
	PL_IN_FLOAT_REGISTER,
	PL_BEYOND_REACH, /* in a form that a probe cannot compute */
};

/* Some bytes of a variable, and where they are. */
struct pl_piece {
	u32 offset, size;
	enum pl_whereabouts whereabouts;
	struct pl_storage storage; /* with a known place */
};

/* Appends a struct pl_piece for each part of the @size bytes of @variable at @site, in order.
 * It appends none if the variable has no place anywhere. */
void pl_pieces_of(struct pl_binary *binary, const struct pl_place *site, Dwarf_Die *variable, u32 size, GArray *pieces);
/* What the stack pointer was when the function that holds @site was entered. */
bool pl_entry_stack_pointer(struct pl_binary *binary, const struct pl_place *site, struct pl_location *location);
