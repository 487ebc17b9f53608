/* Lets a program find out whether it has interrupted the current task, or runs on that task's behalf. */
#pragma once

#include "bpf/asm.h"

struct btf;

/* Where the kernel keeps its preempt_count, which also counts the interrupts that are being served. */
struct pl_preempt_count {
	bool is_known;
	u32 variable; /* the type id of the per-CPU variable that holds it; 0 where the task's struct does */
	u32 offset;
};

/* A kernel that hides its variables' addresses leaves it unknown. */
struct pl_preempt_count pl_preempt_count_find(const struct btf *kernel_btf);
/* Adds code that keeps r6 to r9, and sets r0 to 0 unless the CPU is serving a hard or a soft interrupt. */
void pl_code_in_interrupt(struct pl_asm *code, const struct pl_preempt_count *count);
