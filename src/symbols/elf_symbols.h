/* Reads an ELF file's symbols into a table. */
#pragma once

#include <libelf.h>

#include "symbols/table.h"

/* A stub of the procedure linkage table is named after its function, or has the second name if that has none. */
#define PL_STUB_SUFFIX "@plt"
#define PL_IFUNC_STUB "ifunc"

/* Adds the functions and variables of the section @name, ".symtab" or ".dynsym". False when there is none. */
bool pl_add_elf_symbols(struct pl_symbol_table *table, Elf *elf, const char *name);
/* Adds "NAME@plt" for each stub through which the file calls a library. */
void pl_add_plt_symbols(struct pl_symbol_table *table, Elf *elf);
/* Gives the vDSO's unnamed functions the names of the exported ones that only jump to them. */
void pl_add_vdso_symbols(struct pl_symbol_table *table, Elf *elf);
/* Gives the value of the one thread-local symbol called @wanted in the section @name. */
bool pl_find_thread_variable(Elf *elf, const char *name, const char *wanted, u64 *value);
