/* Where a value is when a probe fires: a recipe that starts from the saved registers. */
#pragma once

#include "arch/arch.h"

#define PL_LOCATION_MAX_READS 18
#define PL_NO_REGISTER (-1)

/*
 *	value = base + index * scale + addend;		// and the thread pointer, with @in_thread
 *	for (i = 0; i < read_count; i++)
 *		value = *(value + offsets[i]);		// 8 bytes, but @size bytes the last time
 *	value += final_addend;
 *	value = the @bit_size bits at @bit_offset, with the sign extended if @is_signed;
 */
struct pl_location {
	int base;  /* a register's byte offset in struct pt_regs, or PL_NO_REGISTER for 0 */
	int index; /* the same */
	s32 scale;
	s64 addend;
	u32 read_count;
	s64 offsets[PL_LOCATION_MAX_READS];
	s64 final_addend;
	u32 kernel_reads; /* bit i: read i is from the kernel's memory, and not the user's */
	u8 size;	  /* 1, 2, 4 or 8 */
	u8 bit_offset;
	u8 bit_size; /* 8 * size, unless it is a bitfield */
	bool is_signed;
	bool is_pointer;
	bool in_thread;
	u32 thread_pointer; /* with that, its offset in the kernel's struct task_struct; the probe kind sets it */
};

/* All 64 bits of the word at @offset in the saved registers. */
static inline struct pl_location pl_location_at(int offset)
{
	return (struct pl_location){ .base = offset, .index = PL_NO_REGISTER, .size = 8, .bit_size = 64 };
}

static inline struct pl_location pl_location_of_constant(u64 value)
{
	struct pl_location location = pl_location_at(PL_NO_REGISTER);

	location.addend = (s64)value;
	return location;
}

/* By its DWARF number. */
static inline struct pl_location pl_location_of_register(u32 number)
{
	return pl_location_at(pl_machine.registers[number].offset);
}

/* False when there are too many reads already. */
static inline bool pl_location_add_read(struct pl_location *location, s64 offset)
{
	if (location->read_count == PL_LOCATION_MAX_READS)
		return false;
	location->offsets[location->read_count++] = offset;
	return true;
}

/* For a value that is not to be had. */
static inline struct pl_location pl_location_unreadable(void)
{
	struct pl_location location = pl_location_of_constant(0);

	pl_location_add_read(&location, 0);
	return location;
}

/* Where a C function that takes only integers and pointers has its argument @index, at its entry. */
static inline struct pl_location pl_location_of_argument(u32 index)
{
	if (index < pl_machine.argument_count)
		return pl_location_of_register(pl_machine.arguments[index]);

	struct pl_location location = pl_location_of_register(pl_machine.sp);

	pl_location_add_read(&location, pl_machine.stack_arguments + 8 * (index - pl_machine.argument_count));
	return location;
}

/* At a function's entry, and at its return instructions. */
static inline struct pl_location pl_location_of_return_address(void)
{
	if (pl_machine.has_link_register)
		return pl_location_of_register(pl_machine.link_register);

	struct pl_location location = pl_location_of_register(pl_machine.sp);

	pl_location_add_read(&location, 0);
	return location;
}

static inline void pl_location_set_size(struct pl_location *location, u8 size, bool is_signed)
{
	location->size = size;
	location->bit_offset = 0;
	location->bit_size = 8 * size;
	location->is_signed = is_signed;
}

static inline bool pl_location_equal(const struct pl_location *a, const struct pl_location *b)
{
	return a->base == b->base && a->index == b->index && a->scale == b->scale && a->addend == b->addend &&
	       a->read_count == b->read_count && memcmp(a->offsets, b->offsets, sizeof(a->offsets)) == 0 &&
	       a->final_addend == b->final_addend && a->kernel_reads == b->kernel_reads && a->size == b->size &&
	       a->bit_offset == b->bit_offset && a->bit_size == b->bit_size && a->is_signed == b->is_signed &&
	       a->in_thread == b->in_thread;
}
