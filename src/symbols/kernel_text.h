/*
 * The functions of the running kernel's own code, kept in the user's cache until the next boot. The kernel takes longer
 * to write out /proc/kallsyms than a short recording takes to read. The entry holds no address, only distances from
 * _stext, and nothing that can change while the kernel runs: no module and no BPF program.
 */
#pragma once

#include "symbols/table.h"

struct pl_kernel_text;

/* NULL when the cache has none from this boot. @start is the address of _stext. */
struct pl_kernel_text *pl_kernel_text_load(u64 start);
void pl_kernel_text_free(struct pl_kernel_text *text);
/* The readable name of the function at @address, and the @offset in it. NULL when only /proc/kallsyms can tell. */
const char *pl_kernel_text_at(const struct pl_kernel_text *text, u64 address, u64 *offset);

/* Takes what pl_kallsyms_load() gave. Does nothing where there is no cache. */
void pl_kernel_text_store(struct pl_symbol_table *symbols, u64 start);
