/* Short sequences of instructions that copy, clear and bound, in the forms that the verifier follows best. */
#pragma once

#include "bpf/asm.h"

/* These keep r6 to r9. @from and @to are among those, or the frame pointer. */
void pl_code_copy(struct pl_asm *code, u8 to, s32 to_offset, u8 from, s32 from_offset, u32 size);
void pl_code_zero(struct pl_asm *code, u8 to, u32 size);
/* Clears the bits outside @mask in the word at @offset from @base. */
void pl_code_mask(struct pl_asm *code, u8 base, u32 offset, u64 mask);
/* Lowers @reg to @limit, in a way that leaves the verifier one path to follow. */
void pl_code_clamp(struct pl_asm *code, u8 reg, u32 limit);
