/* How a function uses its registers and its stack. A set of registers has a bit for each. */
#pragma once

#include "bpf/asm.h"

/* r6 to r9, which a call keeps. */
#define PL_KEPT_REGISTERS 0x3c0

/* Those that @op names as its destination or its source. */
u32 pl_op_registers(const struct pl_op *op);
/* Which of PL_KEPT_REGISTERS @function names anywhere. */
u32 pl_asm_kept_registers(const struct pl_asm *function);
/* For each instruction: which of PL_KEPT_REGISTERS hold something there that is read later. The caller frees it. */
u32 *pl_asm_live_registers(const struct pl_asm *function);

/* The instruction that gives @reg the value that it has at @index on every path. NULL if that is not plain to see. */
const struct pl_op *pl_asm_setter(const struct pl_asm *function, u32 index, u8 reg);

/* The bytes of stack that @function itself reaches. */
u32 pl_asm_stack_depth(const struct pl_asm *function);
