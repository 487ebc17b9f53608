/* USDT probes: the places that a program marks with <sys/sdt.h>, from its .note.stapsdt section. */
#pragma once

#include "symbols/binary.h"
#include "symbols/location.h"

/* One place. A probe in an inlined function, or one written twice, has several. */
struct pl_usdt {
	const char *provider;
	const char *name;
	const char *arguments; /* assembler operands, such as "-4@%edi 8@16(%rsp)" */
	u64 address;
	u64 semaphore; /* its address, or 0 */
};

/* An array of struct pl_usdt, whose strings live as long as @binary. */
GArray *pl_usdt_list(struct pl_binary *binary);
/* One operand for each argument. The caller frees them. */
GStrv pl_usdt_operands(const struct pl_usdt *usdt);
bool pl_usdt_locate(struct pl_binary *binary, const struct pl_usdt *usdt, const char *operand,
		    struct pl_location *location, GError **error);
