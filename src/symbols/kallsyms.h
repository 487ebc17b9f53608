/* The running kernel's symbols, with those of its modules and BPF programs. */
#pragma once

#include "base/error.h"
#include "symbols/table.h"

/* Where the kernel hides addresses from this user, the names are there and every address is 0. */
struct pl_symbol_table *pl_kallsyms_load(GError **error);
/* The address of one symbol, such as "_text", without loading the rest; 0 when it is absent or hidden. */
u64 pl_kallsyms_address(const char *name);
