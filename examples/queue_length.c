/*
 * Run-queue length: how many other threads wanted the CPU, sampled 99 times a second.
 *
 * Instead of: runqlen cpuwalk
 */
#include <vmlinux.h>
#include <probelet.h>

LINEAR_HIST(waiting, 0, 32, 1);
COUNTS(samples_by_cpu, u32);

PROFILE(99)
{
	struct task_struct *task = bpf_get_current_task_btf();
	u32 runnable = BPF_CORE_READ(task, se.cfs_rq, rq, nr_running);

	/* The count includes the thread that is running, unless that is the idle one. */
	hist_add(waiting, runnable ? runnable - 1 : 0);
	if (BPF_CORE_READ(task, pid))
		count_add(samples_by_cpu, bpf_get_smp_processor_id(), 1);
}
