/* What the architectures share to parse an operand of their assemblers, which is how a USDT note places an argument. */
#pragma once

#include "base/types.h"

#define PL_NO_OPERAND_REGISTER (-1)

/* The value is base + index * scale + displacement, or with @is_memory what that address holds. */
struct pl_operand {
	int base, index; /* DWARF numbers, or PL_NO_OPERAND_REGISTER */
	s64 scale;
	s64 displacement;
	bool is_memory;
	bool in_thread; /* the address counts from the thread pointer */
	u8 bit_offset;	/* in a register */
};

struct pl_operand_parser {
	const char *text; /* what is left to read */
	struct pl_operand operand;
	/* Gives the address of the symbol in the @length bytes at @name, or its offset with "@tpoff" or "@dtpoff". */
	bool (*find_symbol)(void *data, const char *name, size_t length, s64 *address);
	void *data;
};

/* Each of these moves past what it names and returns true, or returns false. */
bool pl_operand_take_character(struct pl_operand_parser *parser, char wanted);
bool pl_operand_take_number(struct pl_operand_parser *parser, s64 *number);
/* One of this machine's, with or without a '%'. */
bool pl_operand_take_register(struct pl_operand_parser *parser, int *number);
