/* The table that Go's runtime has of its own functions, from Go 1.16 on. Stripping a program leaves it in. */
#pragma once

#include <libelf.h>

#include "symbols/table.h"

struct pl_go_table;

/* NULL for a file without one. It lives no longer than @elf. */
struct pl_go_table *pl_go_table_read(Elf *elf);
void pl_go_table_free(struct pl_go_table *table);

void pl_go_table_add_symbols(const struct pl_go_table *table, struct pl_symbol_table *symbols);

struct pl_go_frame {
	const char *name;
	s32 size;     /* how far the function has lowered the stack pointer */
	bool is_root; /* of a goroutine or a thread */
};

/* False for an address in no function of Go. */
bool pl_go_table_frame(const struct pl_go_table *table, u64 address, struct pl_go_frame *frame);
