/* DWARF has several spellings of each simple operation. These recognise them all. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/types.h"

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
