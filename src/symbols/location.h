/* Where a value is when a probe fires: a recipe that starts from the saved registers. */
#pragma once

#include "base/types.h"

#define PL_LOCATION_MAX_READS 8
#define PL_NO_REGISTER (-1)

/*
 *	value = base + (index << index_shift) + addend;
 *	for (i = 0; i < read_count; i++)
 *		value = *(value + offsets[i]);		// 8 bytes, but @size bytes the last time
 *	value = the @bit_size bits at @bit_offset, with the sign extended if @is_signed;
 */
struct pl_location {
	int base;  /* a register's byte offset in struct pt_regs, or PL_NO_REGISTER for 0 */
	int index; /* the same */
	u8 index_shift;
	s64 addend;
	u32 read_count;
	s64 offsets[PL_LOCATION_MAX_READS];
	u8 size; /* 1, 2, 4 or 8 */
	u8 bit_offset;
	u8 bit_size; /* 8 * size, unless it is a bitfield */
	bool is_signed;
};
