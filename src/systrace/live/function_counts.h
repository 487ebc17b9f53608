/* Brings the kernel's counts of "trace -s --calls" into the table. */
#pragma once

#include "live/bpf/script_set.h"
#include "systrace/function_counts.h"

/* For after the source's end. */
void pl_function_counts_read(struct pl_function_counts *counts, const struct pl_script_set *set);
