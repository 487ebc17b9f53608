/*
 * MiniDebugInfo: the symbols that Fedora and its kin leave in a stripped file, as a compressed ELF file in a section.
 */
#pragma once

#include <libelf.h>

#include "symbols/table.h"

/* It has only the functions that .dynsym lacks. */
void pl_add_mini_debug_symbols(struct pl_symbol_table *table, Elf *elf);
