/*
 * Whether the running kernel can preempt a BPF program. That decides which hooks see every hit: while one task is
 * preempted inside a raw tracepoint or fentry program, the kernel skips that program for all other tasks on the CPU.
 * docs/preemption.md has the whole picture.
 */
#pragma once

#include "base/types.h"

struct btf;

struct pl_preemption {
	/* The models full, lazy and RT: a task can lose its CPU anywhere, also inside a user probe or a fentry program.
	 */
	bool is_on;
	/* So can raw tracepoint programs, and those of the "syscalls" tracepoints. Older kernels protect them. */
	bool in_tracepoints;
	/* The BTF ids of bpf_preempt_disable() and bpf_preempt_enable(), or 0 where the kernel lacks them. */
	u32 disable_kfunc, enable_kfunc;
	int trial_link;
};

/* What cannot be found out counts as preemptible, which costs time but no hits. */
void pl_preemption_find(struct pl_preemption *preemption, const struct btf *kernel_btf);
/* Call it once the run is attached, because the kernel makes the next attachment wait for a grace period. */
void pl_preemption_end_trial(struct pl_preemption *preemption);

/*
 * The first half of that, from uname's version, debugfs's sched/preempt, the boot options and the kernel's
 * configuration. All but the first may be NULL.
 */
bool pl_preemption_is_on(const char *version, const char *debugfs, const char *boot_options, const char *config);
